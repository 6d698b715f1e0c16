rule deliver:
    """Make the report and the export."""
    localrule: True
    retries: 0
    input:
        tables=WORK.aggregated,
    output:
        report=WORK.report,
    log:
        WORK.logs / "deliver.log",
    params:
        command=script_command("deliver"),
    resources:
        cpu_slots=1,
        mem_mb=1024,
    shell:
        "{params.command:q} > {log:q} 2>&1"
