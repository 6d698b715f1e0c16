checkpoint plan:
    """Pick one round's pairs of problem and kernel, and cut them into shards."""
    localrule: True
    retries: 0
    input:
        earlier=profiled_before,
    output:
        plan=WORK.plan_file("{round}"),
    log:
        WORK.logs / "plan-{round}.log",
    params:
        command=job_command("plan"),
    resources:
        cpu_slots=1,
        mem_mb=1024,
    shell:
        "{params.command:q} {wildcards.round} > {log:q} 2>&1"
