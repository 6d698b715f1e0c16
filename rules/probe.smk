rule probe:
    """Build the device's libraries, check that they work, and record the environment."""
    output:
        probe=WORK.probe_file,
    log:
        WORK.logs / "probe.log",
    params:
        command=script_command("probe"),
    resources:
        cpu_slots=1,
        mem_mb=1024,
    shell:
        "{params.command:q} > {log:q} 2>&1"
