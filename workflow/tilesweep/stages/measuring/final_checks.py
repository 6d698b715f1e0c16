"""The final check, which a kernel must pass on a problem before it wins or ships for it."""

from collections.abc import Callable

from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.stages.measuring.measurer import FINAL_CHECKS, CachedMeasurer
from tilesweep.stages.work.records import Finalists
from tilesweep.stages.work.workspace import Workspace
from tilesweep.toolchain.batches import Build

Checks = dict[str, Measurement]


def check_finalists(
    work: Workspace, measurer: CachedMeasurer, finalists: dict[int, Finalists]
) -> dict[int, Checks]:
    known = {
        index: recall_checks(measurer, index, _builds(each)) for index, each in finalists.items()
    }

    def check(supervisor: Supervisor, index: int) -> Checks:
        builds = _builds(finalists[index])

        def run(name: str) -> Measurement:
            build = builds[name]
            return known[index].get(name) or measurer.measure(
                supervisor, index, name, build, final=True
            )

        return _until_one_passes(finalists[index], run)

    checks: dict[int, Checks] = {}
    missing = []
    for index, each in finalists.items():
        try:
            checks[index] = _until_one_passes(each, known[index].__getitem__)
        except KeyError:
            missing.append(index)
    for number, results in measurer.runner().each(check, missing) if missing else ():
        index = missing[number]
        checks[index] = results
        for name in results.keys() - known[index].keys():
            result, key = results[name], _builds(finalists[index])[name].key
            if result.cacheable or result.status is Status.OK:
                measurer.keep(FINAL_CHECKS, index, key, result.to_record(), cacheable=True)
            else:
                work.retry_marker.touch()
    return checks


def survivors(finalists: Finalists, checks: Checks) -> dict[str, Build]:
    """Return the contenders that have not failed, or else the stand-in that passed."""
    passed = {name for name, result in checks.items() if result.status is Status.OK}
    contenders = {k: v for k, v in finalists.contenders.items() if k in passed or k not in checks}
    return contenders or {
        k: finalists.runners_up[k] for k in checks if k in passed and k in finalists.runners_up
    }


def _until_one_passes(finalists: Finalists, check: Callable[[str], Measurement]) -> Checks:
    checks = {name: check(name) for name in finalists.contenders}
    for name in finalists.runners_up:
        if survivors(finalists, checks):
            break
        checks[name] = check(name)
    return checks | {name: check(name) for name in finalists.exported if name not in checks}


def _builds(finalists: Finalists) -> dict[str, Build]:
    return finalists.contenders | finalists.exported | finalists.runners_up


def recall_checks(measurer: CachedMeasurer, index: int, builds: dict[str, Build]) -> Checks:
    names = {build.key: name for name, build in builds.items()}
    found = measurer.recall(FINAL_CHECKS, index, list(names))
    return {names[key]: Measurement.from_record(entry.record) for key, entry in found.items()}
