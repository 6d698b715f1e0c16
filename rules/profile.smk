rule profile:
    """Verify and time one shard. It has priority, so that it starts as soon as it is compiled."""
    priority: 2
    input:
        built=WORK.shard_file("built", "{round}", "{shard}"),
    output:
        profiled=WORK.shard_file("profiled", "{round}", "{shard}"),
    log:
        WORK.logs / "profile-{round}-{shard}.log",
    params:
        command=script_command("profile_shard"),
    resources:
        cpu_slots=1,
        npu=1 if NPU else 0,
        mem_mb=profile_memory_mb,
    shell:
        "{params.command:q} {wildcards.round} {wildcards.shard} > {log:q} 2>&1"
