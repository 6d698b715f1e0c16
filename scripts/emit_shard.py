from tilesweep.stages.emit import emit
from tilesweep.stages.job import run_job

if __name__ == "__main__":
    run_job(emit)
