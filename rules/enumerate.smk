rule enumerate:
    """List every legal kernel."""
    output:
        candidates=WORK.candidates,
    log:
        WORK.logs / "enumerate.log",
    params:
        command=script_command("enumerate_kernels"),
    resources:
        cpu_slots=1,
    shell:
        "{params.command:q} > {log:q} 2>&1"
