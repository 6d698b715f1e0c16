"""Listing the jobs that a sweep has sent to the test cluster."""


def jobs(cluster, rule, states="all"):
    listed = cluster.ask(
        "squeue", "--noheader", f"--states={states}", "--format=%k|%i|%T|%N|%P|%b|%m|%l"
    )
    keys = ("id", "state", "node", "partition", "gres", "memory", "time")
    rows = [line.split("|") for line in listed.splitlines() if line.startswith(f"rule_{rule}")]
    return [dict(zip(keys, row[1:], strict=True)) for row in rows]
