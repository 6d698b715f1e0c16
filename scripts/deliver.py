from tilesweep.pipeline.deliver import deliver
from tilesweep.pipeline.job import run_job

if __name__ == "__main__":
    run_job(deliver)
