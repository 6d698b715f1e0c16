from tilesweep.pipeline.job import run_job
from tilesweep.pipeline.survey import survey

if __name__ == "__main__":
    run_job(survey)
