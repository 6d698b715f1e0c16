# Snakemake loads this by itself, because it sits beside the Snakefile.

cores: all
# The default scheduler's solver crashes on Apple silicon.
scheduler: greedy
# tilesweep takes a lock of its own per sweep, which the system drops when a run is killed.
nolock: true
# Every output is renamed into place, so one that exists is whole, even if its job was killed.
ignore-incomplete: true
# A change of settings or code gives a new work folder, so no other trigger is needed.
rerun-triggers: [mtime]
