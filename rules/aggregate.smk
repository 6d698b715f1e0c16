rule aggregate:
    """Join all rounds into the tables, and write the manifest."""
    input:
        profiled=all_profiled,
        looks=[WORK.second_looks_file] if NPU else [],
        candidates=WORK.candidates,
        probe=WORK.probe_file,
    output:
        tables=WORK.aggregated,
    log:
        WORK.logs / "aggregate.log",
    params:
        command=script_command("aggregate"),
    resources:
        cpu_slots=1,
    shell:
        "{params.command:q} > {log:q} 2>&1"
