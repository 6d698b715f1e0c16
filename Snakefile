"""tilesweep: `snakemake --cores 64 --config arch=a2`. config/README.md has the keys."""

from snakemake.utils import min_version

from tilesweep.driver.driver import Driver

min_version("9.27")

# Checks the config, and ends the run here if it is bad.
DRIVER = Driver(workflow)


include: "rules/common.smk"
include: "rules/probe.smk"
include: "rules/enumerate.smk"
include: "rules/plan.smk"
include: "rules/emit.smk"
include: "rules/compile.smk"
include: "rules/profile.smk"
include: "rules/confirm.smk"
include: "rules/aggregate.smk"
include: "rules/deliver.smk"


rule all:
    """Publish the results and set the exit status. It has no outputs, so it always runs."""
    default_target: True
    localrule: True
    retries: 0
    input:
        tables=final_tables,
    log:
        DRIVER.published / ".work" / "publish.log",
    params:
        command=lambda wildcards: job_words("publish", DRIVER.work.root),
    shell:
        "{params.command:q} > {log:q} 2>&1"


onstart:
    DRIVER.begin()


onsuccess:
    DRIVER.end(succeeded=True)


onerror:
    DRIVER.end(succeeded=False)
