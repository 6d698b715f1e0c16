checkpoint shortlist:
    """Pick the kernels of each problem that run again, and cut those problems into shards."""
    localrule: True
    retries: 0
    input:
        profiled=all_profiled,
        probe=WORK.probe_file,
    output:
        shortlist=WORK.shortlist_file,
    log:
        WORK.logs / "shortlist.log",
    params:
        command=job_command("shortlist"),
    resources:
        cpu_slots=1,
        mem_mb=1024,
    shell:
        "{params.command:q} > {log:q} 2>&1"


rule confirm:
    """Check winners strictly. On cards, time near-ties and the vendor's GEMM."""
    input:
        shortlist=WORK.shortlist_file,
    output:
        finals=WORK.finals_file("{shard}"),
    log:
        WORK.logs / "confirm-{shard}.log",
    params:
        command=job_command("confirm"),
    resources:
        **RESOURCES.to_measure(finals_shard),
    shell:
        "{params.command:q} {wildcards.shard} > {log:q} 2>&1"
