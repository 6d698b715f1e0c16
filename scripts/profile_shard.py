from tilesweep.stages.job import run_job
from tilesweep.stages.profile import profile

if __name__ == "__main__":
    run_job(profile)
