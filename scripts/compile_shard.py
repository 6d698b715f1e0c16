from tilesweep.stages.compile import compile_shard
from tilesweep.stages.job import run_job

if __name__ == "__main__":
    run_job(compile_shard)
