from tilesweep.stages.job import run_job
from tilesweep.stages.shortlist import shortlist

if __name__ == "__main__":
    run_job(shortlist)
