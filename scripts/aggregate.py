from tilesweep.pipeline.aggregate import aggregate
from tilesweep.pipeline.job import run_job

if __name__ == "__main__":
    run_job(aggregate)
