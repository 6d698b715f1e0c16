rule compile:
    """Build the kernels of a shard that the cache lacks, many to a translation unit."""
    priority: in_order(2)
    input:
        emitted=WORK.shard_file("emitted", "{round}", "{shard}"),
        probe=WORK.probe_file,
    output:
        built=WORK.shard_file("built", "{round}", "{shard}"),
    log:
        WORK.logs / "compile-{round}-{shard}.log",
    params:
        command=job_command("compile"),
    resources:
        **RESOURCES.to_compile(kernel_shard),
    shell:
        "{params.command:q} {wildcards.round} {wildcards.shard} > {log:q} 2>&1"
