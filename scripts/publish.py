from tilesweep.pipeline.job import run_job
from tilesweep.pipeline.publish import publish

if __name__ == "__main__":
    run_job(publish)
