from tilesweep.pipeline.job import run_job
from tilesweep.pipeline.shortlist import shortlist

if __name__ == "__main__":
    run_job(shortlist)
