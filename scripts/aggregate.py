from tilesweep.stages.aggregate import aggregate
from tilesweep.stages.job import run_job

if __name__ == "__main__":
    run_job(aggregate)
