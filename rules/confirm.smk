rule confirm:
    """On one card, time each problem's near-ties again, by turns with the vendor's GEMM."""
    input:
        profiled=all_profiled,
        probe=WORK.probe_file,
    output:
        looks=WORK.second_looks_file,
    log:
        WORK.logs / "confirm.log",
    params:
        command=script_command("confirm"),
    resources:
        cpu_slots=1,
        npu=1,
    shell:
        "{params.command:q} > {log:q} 2>&1"
