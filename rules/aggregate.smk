rule aggregate:
    """Join all rounds into the tables, and write the manifest."""
    localrule: True
    retries: 0
    input:
        profiled=all_profiled,
        finals=all_finals,
        candidates=WORK.candidates,
        probe=WORK.probe_file,
    output:
        tables=WORK.aggregated,
    log:
        WORK.logs / "aggregate.log",
    params:
        command=job_command("aggregate"),
    resources:
        cpu_slots=1,
        mem_mb=1024,
    shell:
        "{params.command:q} > {log:q} 2>&1"
