from tilesweep.stages.job import run_job
from tilesweep.stages.plan import plan

if __name__ == "__main__":
    run_job(plan)
