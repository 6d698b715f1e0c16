from tilesweep.stages.job import run_job
from tilesweep.stages.survey import survey

if __name__ == "__main__":
    run_job(survey)
