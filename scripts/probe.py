from tilesweep.stages.job import run_job
from tilesweep.stages.probe import probe

if __name__ == "__main__":
    run_job(probe)
