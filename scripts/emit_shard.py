from tilesweep.pipeline.emit import emit
from tilesweep.pipeline.job import run_job

if __name__ == "__main__":
    run_job(emit)
