from tilesweep.pipeline.job import run_job
from tilesweep.pipeline.profile import profile

if __name__ == "__main__":
    run_job(profile)
