from tilesweep.pipeline.enumerate import enumerate_kernels
from tilesweep.pipeline.job import run_job

if __name__ == "__main__":
    run_job(enumerate_kernels)
