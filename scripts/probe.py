from tilesweep.pipeline.job import run_job
from tilesweep.pipeline.probe import probe

if __name__ == "__main__":
    run_job(probe)
