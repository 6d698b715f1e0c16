from tilesweep.stages.deliver import deliver
from tilesweep.stages.job import run_job

if __name__ == "__main__":
    run_job(deliver)
