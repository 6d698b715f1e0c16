"""Finding slow or drifting cards from the canary kernel's times."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from tilesweep.measure.cards.device import SLOW
from tilesweep.measure.cards.health import CanaryKernel, CardLog, Reading
from tilesweep.store.manifest import CardReport


def report_on_cards(log: CardLog, canary: CanaryKernel | None) -> CardReport:
    reference = {"kernel": canary.kernel, "problem": str(canary.problem)} if canary else None
    timed = list(_judged(log.readings(), canary)) if canary else []
    set_aside = {(each.host, each.card): asdict(each) for each in log.cards_set_aside()}
    return CardReport(reference, timed, list(set_aside.values()))


def _judged(readings: list[Reading], canary: CanaryKernel) -> Iterator[dict[str, Any]]:
    """Yield each card's slowness against the other cards, and its own drift over time."""
    if not readings:
        return
    times_us = defaultdict(list)
    for reading in readings:
        times_us[reading.host, reading.card].append(reading.time_us)
    medians_us = {card: statistics.median(times) for card, times in sorted(times_us.items())}
    usual_us = statistics.median_low(medians_us.values())
    # With one or two cards there is no majority, so the faster is taken to be right.
    if len(medians_us) < 3:
        usual_us = min(usual_us, canary.time_us)
    for (host, card), median_us in medians_us.items():
        # Of many readings, one or two will be outliers.
        low_us, high_us = np.quantile(times_us[host, card], [0.1, 0.9], method="nearest")
        slowness, drift = median_us / usual_us - 1, float(high_us / low_us) - 1
        yield (
            {"host": host, "card": card, "readings": len(times_us[host, card])}
            | {"time_us": median_us, "slowness": round(slowness, 4), "drift": round(drift, 4)}
            | {"flagged": max(slowness, drift) > canary.tolerance}
        )


def warnings_about(report: CardReport | None) -> Iterator[str]:
    if not report:
        return
    for card in report.timed:
        faults = [
            words.format(card[key])
            for key, words in (("slowness", "was {:.0%} slow"), ("drift", "drifted by {:.0%}"))
            if card[key] > SLOW
        ]
        if faults and card["flagged"]:
            where = f"Card {card['card']} of {card['host']}"
            yield f"{where} {' and '.join(faults)} on the reference kernel. Doubt its times."
    for card in report.set_aside:
        yield f"Card {card['card']} of {card['host']} was set aside. It {card['reason']}."
    for node, reason in report.refused_nodes.items():
        yield reason if node in reason else f"Node {node} is refused: {reason}"
