"""tilesweep: `snakemake --cores 64 --config arch=a2`. config/README.md has the keys."""

from tilesweep.cli.terminal import Terminal

# Checks the config, and ends the run here if it is bad.
TERMINAL = Terminal(workflow)
WORK = TERMINAL.work
NPU = TERMINAL.sweep.npu


include: "rules/common.smk"
include: "rules/probe.smk"
include: "rules/enumerate.smk"
include: "rules/plan.smk"
include: "rules/emit.smk"
include: "rules/compile.smk"
include: "rules/profile.smk"
include: "rules/confirm.smk"
include: "rules/aggregate.smk"


rule all:
    """Publish the results and set the exit status. It has no outputs, so it always runs."""
    default_target: True
    localrule: True
    input:
        tables=[WORK.candidates, *WORK.aggregated],
    log:
        WORK.root / "publish.log",
    params:
        command=script_command("publish"),
    shell:
        "{params.command:q} > {log:q} 2>&1"


onstart:
    TERMINAL.begin()


onsuccess:
    TERMINAL.end(succeeded=True)


onerror:
    TERMINAL.end(succeeded=False)
