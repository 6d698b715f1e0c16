from tilesweep.pipeline.job import run_job
from tilesweep.pipeline.plan import plan

if __name__ == "__main__":
    run_job(plan)
