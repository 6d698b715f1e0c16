"""Time torch.mm as tilesweep times a kernel: `python time_torch_mm.py REQUEST`.

REQUEST is JSON, with `cold` and a list of `problems`. It prints JSON, with torch's `version` and
the `times_us`. It imports nothing of ours, so it runs in any Python that has torch.
"""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

DTYPES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}
WARM_UP_S = 1.0
LAUNCHES = 30
# Some 0.1 ms, in which Python queues an event, the product and a second event.
HOLD_CYCLES = 200_000


def make_product(torch: Any, problem: dict[str, Any]) -> Callable[[], object]:
    """Return what multiplies two random matrices of the problem's layout into a third."""
    batch = [problem["batch"]] if problem["batch"] > 1 else []
    placed = {"dtype": getattr(torch, DTYPES[problem["dtype"]]), "device": "cuda"}

    def matrix(rows: int, columns: int, order: str) -> Any:
        if order == "c":
            return matrix(columns, rows, "r").transpose(-2, -1)
        # A GPU draws less power on zeros, and so runs faster.
        return torch.empty([*batch, rows, columns], **placed).uniform_(-1, 1)

    m, n, k, layout = (problem[key] for key in ("m", "n", "k", "layout"))
    a, b, c = matrix(m, k, layout[0]), matrix(k, n, layout[1]), matrix(m, n, "r")
    return lambda: (torch.bmm if batch else torch.mm)(a, b, out=c)


def time_launches_us(torch: Any, product: Callable[[], object], flush: Any) -> list[float]:
    """Return the time of each of some launches. `flush`, if any, is read before each."""
    pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(LAUNCHES)]
    for start, end in pairs:
        if flush is not None:
            flush.sum()
        torch.cuda._sleep(HOLD_CYCLES)
        start.record()
        product()
        end.record()
    torch.cuda.synchronize()
    return [1000 * start.elapsed_time(end) for start, end in pairs]


def main(request: dict[str, Any]) -> None:
    torch = importlib.import_module("torch")
    if not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} sees no GPU")
    flush, times_us = None, []
    if request["cold"]:
        floats = 2 * torch.cuda.get_device_properties(0).L2_cache_size // 4
        flush = torch.zeros([floats], dtype=torch.float32, device="cuda")
    for problem in request["problems"]:
        product = make_product(torch, problem)
        # The first launches load cuBLAS, and so don't warm the card.
        time_launches_us(torch, product, flush)
        warm_at = time.monotonic() + WARM_UP_S
        while time.monotonic() < warm_at:
            time_launches_us(torch, product, flush)
        times_us.append(statistics.median(time_launches_us(torch, product, flush)))
    print(json.dumps({"version": torch.__version__, "times_us": times_us}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
