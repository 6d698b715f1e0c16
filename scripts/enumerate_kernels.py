from tilesweep.stages.enumerate import enumerate_kernels
from tilesweep.stages.job import run_job

if __name__ == "__main__":
    run_job(enumerate_kernels)
