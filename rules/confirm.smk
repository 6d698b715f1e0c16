checkpoint shortlist:
    """Pick each problem's near-ties, and cut those problems into shards."""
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
        command=script_command("shortlist"),
    resources:
        cpu_slots=1,
        mem_mb=1024,
    shell:
        "{params.command:q} > {log:q} 2>&1"


rule confirm:
    """Time each problem's near-ties again on one card, by turns with the vendor's GEMM."""
    input:
        shortlist=WORK.shortlist_file,
    output:
        looks=WORK.looks_file("{shard}"),
    log:
        WORK.logs / "confirm-{shard}.log",
    params:
        command=script_command("confirm"),
    resources:
        **NEEDS.to_measure(look_shard),
    shell:
        "{params.command:q} {wildcards.shard} > {log:q} 2>&1"
