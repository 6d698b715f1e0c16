checkpoint plan:
    """Pick one round's pairs of problem and kernel, and cut them into shards."""
    localrule: True
    retries: 0
    input:
        candidates=WORK.candidates,
        earlier=profiled_before,
    output:
        plan=WORK.plan_file("{round}"),
    log:
        WORK.logs / "plan-{round}.log",
    params:
        command=script_command("plan_round"),
    resources:
        cpu_slots=1,
        mem_mb=1024,
    shell:
        "{params.command:q} {wildcards.round} > {log:q} 2>&1"
