rule deliver:
    """Make the report and the export."""
    localrule: True
    retries: 0
    input:
        tables=WORK.aggregated,
    output:
        report=report(WORK.report, category="Results", labels={"sweep": "{sweep}"}),
    log:
        WORK.logs / "deliver.log",
    params:
        command=job_command("deliver"),
    resources:
        cpu_slots=1,
        mem_mb=1024,
    shell:
        "{params.command:q} > {log:q} 2>&1"
