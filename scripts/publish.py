from tilesweep.stages.job import run_job
from tilesweep.stages.publish import publish

if __name__ == "__main__":
    run_job(publish)
