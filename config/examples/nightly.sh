#!/bin/sh
# A sweep under today's date, compared with the one before. See docs/schedule.md.
#
#   nightly.sh [what you would give to 'tilesweep run']
#
# It prints only if the sweep fails or a kernel has regressed. results/<name>.log has everything.

[ ! -f ./env.sh ] || . ./env.sh
tilesweep=${TILESWEEP:-tilesweep}
name=${SWEEP_PREFIX:-nightly}-$(date +%F)

# The latest earlier night that finished. Dated names sort by their date.
previous=
for manifest in "results/${SWEEP_PREFIX:-nightly}"-????-??-??/manifest.json; do
  [ "$manifest" != "results/$name/manifest.json" ] || break
  [ ! -f "$manifest" ] || previous=${manifest%/manifest.json}
done

mkdir -p results
log=results/$name.log
if "$tilesweep" run "$@" "name=$name" ${previous:+"previous=$previous"} >"$log" 2>&1; then
  [ -n "$previous" ] || exit 0
  "$tilesweep" compare "$previous" "results/$name" >>"$log" 2>&1 && exit 0
fi
cat "$log"
exit 1
