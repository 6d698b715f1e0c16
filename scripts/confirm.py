from tilesweep.pipeline.confirm import confirm
from tilesweep.pipeline.job import run_job

if __name__ == "__main__":
    run_job(confirm)
