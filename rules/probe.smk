rule probe:
    """Build the device's libraries, check that they work, and record the environment."""
    output:
        probe=WORK.probe_file,
    log:
        WORK.logs / "probe.log",
    params:
        command=job_command("probe"),
    resources:
        **RESOURCES.to_probe(),
    shell:
        "{params.command:q} > {log:q} 2>&1"


checkpoint survey:
    """On a cluster: resolve the settings where the cards are, and probe there."""
    # driver/survey_retries.py adds one for each node that is refused.
    # The Snakemake inside a job would retry too, on the same node.
    retries: 1 if workflow.is_main_process else 0
    output:
        finding="results/{sweep}/.work/run-{serial}/survey.json",
    log:
        "results/{sweep}/.work/run-{serial}/survey.log",
    params:
        command=lambda wildcards, output: job_words("survey", Path(output[0]).parent),
    resources:
        **RESOURCES.to_probe(),
    shell:
        "{params.command:q} > {log:q} 2>&1"
