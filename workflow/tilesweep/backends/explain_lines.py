"""The lines that `tilesweep explain` prints for a chip of any vendor."""

from collections.abc import Iterator, Mapping

from tilesweep.core.problem import Problem


def predicted_line(problem: Problem, time_us: float) -> str:
    tflops = problem.flops / time_us / 1e6
    return f"Predicted  {time_us:,.1f} us, {tflops:,.1f} TFLOPS. This is not a measurement."


def roofline_line(resource: str, least_us: float, time_us: float) -> str:
    return (
        f"Roofline   {_us(least_us)} us, set by {resource}. "
        f"The kernel reaches {least_us / time_us:.1%} of that speed."
    )


def busy_table(times_us: Mapping[str, float], time_us: float) -> Iterator[str]:
    yield f"\n{'Resource':<22}{'Busy (us)':>11}{'Share':>7}"
    for name, busy_us in times_us.items():
        yield f"{name.removeprefix('the '):<22}{_us(busy_us):>11}{busy_us / time_us:>7.0%}"


def _us(time_us: float) -> str:
    return f"{time_us:,.1f}" if time_us >= 1 else f"{time_us:.2f}"
