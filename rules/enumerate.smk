rule enumerate:
    """List every legal kernel."""
    localrule: True
    retries: 0
    output:
        candidates=WORK.candidates,
    log:
        WORK.logs / "enumerate.log",
    params:
        command=job_command("enumerate"),
    resources:
        cpu_slots=1,
        mem_mb=1024,
    shell:
        "{params.command:q} > {log:q} 2>&1"
