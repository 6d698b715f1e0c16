rule emit:
    """Write one source file per kernel of a shard."""
    localrule: True
    retries: 0
    priority: in_order(1)
    input:
        plan=WORK.plan_file("{round}"),
    output:
        emitted=WORK.shard_file("emitted", "{round}", "{shard}"),
    log:
        WORK.logs / "emit-{round}-{shard}.log",
    params:
        command=job_command("emit"),
    resources:
        cpu_slots=1,
    shell:
        "{params.command:q} {wildcards.round} {wildcards.shard} > {log:q} 2>&1"
