from tilesweep.stages.confirm import confirm
from tilesweep.stages.job import run_job

if __name__ == "__main__":
    run_job(confirm)
