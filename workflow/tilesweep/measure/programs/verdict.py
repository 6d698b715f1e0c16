"""Deciding whether one run of a program was right."""

import re
from dataclasses import dataclass

from tilesweep.core.measurement import Measurement, death_by_signal
from tilesweep.core.status import Status
from tilesweep.measure.cards.device import Launches
from tilesweep.measure.programs.process import Ending

CATLASS_SUCCESS = "Compare success"
# What CATLASS's examples print when their comparison or a call fails. They still exit with 0.
_CATLASS_FAILURE = re.compile(r"Compare failed")
_CATLASS_CALL_FAILURE = re.compile(r" (acl|rt)Error:")
_LONGEST_QUOTE = 200
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NOT_DENIED = r"(?<!\b(?i:not) )(?<![不未])"


@dataclass(frozen=True)
class Standard:
    """What a right run shows. All but `expect` is learnt from the program as written."""

    expect: str
    times: int = 1
    """How often it prints `expect`, as for each of several cases."""
    whole_times: int = 0
    """How often that is no part of a longer word, as "PASS" is of "PASSED"."""
    most_nans: int | None = None
    """How many NaN it may read back, if there is a limit."""

    @classmethod
    def set_by(cls, expect: str, ending: Ending, launches: Launches) -> "Standard":
        """Return the standard that a right run sets."""
        return cls(expect, *_counts(expect, ending.output), most_nans=launches.nans)


def fault_in(ending: Ending, launches: Launches, standard: Standard) -> Measurement | None:
    """Return why a run was not right. The device's own finding says most, so it comes first."""
    if fault := launches.fault or ending.stopped or death_by_signal("it", ending.exit_code):
        return fault
    if line := _line_with(_CATLASS_CALL_FAILURE, ending.output):
        return Measurement(Status.DEVICE_FAULT, f"it printed: {line}")
    if why := _why_wrong(ending, launches, standard):
        return Measurement(Status.WRONG_RESULT, why)
    return launches.timer_fault


def _why_wrong(ending: Ending, launches: Launches, standard: Standard) -> str | None:
    output, expect = ending.output, standard.expect
    if line := _line_with(_CATLASS_FAILURE, output):
        return f"it printed: {line}"
    last = output.rstrip().rpartition("\n")[2]
    last_words = f"; its last line is: {_quoted(last)}" if last else ""
    if ending.exit_code:
        return f"it exited with status {ending.exit_code}{last_words}"
    times, whole_times = _counts(expect, output)
    if expect and (not times or (standard.whole_times and not whole_times)):
        within = ", except within other text that may deny it" if expect in output else ""
        return f"it didn't print {expect!r}{within}{last_words}"
    if expect and (times < standard.times or whole_times < standard.whole_times):
        return f"it printed {expect!r} less often than the program as written{last_words}"
    if standard.most_nans is not None and launches.nans > standard.most_nans:
        # A comparison such as `difference > tolerance` passes NaN.
        as_written = f"{standard.most_nans:,}" if standard.most_nans else "none"
        return f"it read back {launches.nans:,} NaN, and the program as written {as_written}"
    if not launches.times_us and not launches.timer_fault:
        return "it launched no kernel"
    return None


def _counts(expect: str, output: str) -> tuple[int, int]:
    """Count `expect`, and then only where it is a whole word.

    It never counts where its neighbours change its sense: "incorrect", "not equal", "10 errors".
    """
    expect, output = _COLOUR.sub("", expect), _COLOUR.sub("", output)
    if not expect:
        return 0, 0
    meant = _NOT_DENIED + (r"(?<![A-Za-z0-9])" if re.match(r"[A-Za-z0-9]", expect) else "")
    meant += re.escape(expect) + (r"(?!\.?0*[1-9])" if re.search(r"[0-9]$", expect) else "")
    before = r"(?<!\w)" if re.match(r"\w", expect) else ""
    after = r"(?!\w|\.\d)" if re.search(r"\w$", expect) else ""
    return len(re.findall(meant, output)), len(re.findall(before + meant + after, output))


def _line_with(pattern: re.Pattern[str], output: str) -> str | None:
    found = pattern.search(output)
    return found and _quoted(output[output.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0])


def _quoted(line: str) -> str:
    return "".join(x if x.isprintable() else " " for x in line.strip()[:_LONGEST_QUOTE])
