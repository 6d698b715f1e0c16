from tilesweep.pipeline.compile import compile_shard
from tilesweep.pipeline.job import run_job

if __name__ == "__main__":
    run_job(compile_shard)
