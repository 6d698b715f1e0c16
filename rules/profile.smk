rule profile:
    """Verify and time one shard."""
    priority: in_order(3)
    input:
        built=built_for,
    output:
        profiled=WORK.shard_file("profiled", "{round}", "{shard}"),
    log:
        WORK.logs / "profile-{round}-{shard}.log",
    params:
        command=job_command("profile"),
    resources:
        **RESOURCES.to_measure(trial_shard),
    shell:
        "{params.command:q} {wildcards.round} {wildcards.shard} > {log:q} 2>&1"
