"""Letting users name a published file as Snakemake's target, as in results/a2/best.csv."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from tilesweep.driver.failure import LAST_RULE
from tilesweep.store.manifest import SWEEP_NAMES


def take_results_as_targets(workflow: Any, published: Path) -> None:
    """Have Snakemake run the whole sweep for a target that is the sweep's folder, or is in it.

    No rule has these files as outputs, since Snakemake would delete them before it ran that rule.
    """
    prepare_dag = workflow._prepare_dag

    def with_rules_for_targets(*arguments: Any, **options: Any) -> Any:
        targets = frozenset(_rule_for(each, published) for each in workflow.dag_settings.targets)
        workflow.dag_settings = replace(workflow.dag_settings, targets=targets)
        return prepare_dag(*arguments, **options)

    workflow._prepare_dag = with_rules_for_targets


def _rule_for(target: str, published: Path) -> str:
    """Return the last rule for a published file, and any other target as it is."""
    parts = Path(os.path.relpath(target)).parts
    is_result = len(parts) == 2 or (len(parts) > 2 and parts[2] in SWEEP_NAMES)
    if not is_result or parts[0] != published.parent.name:
        return target
    if parts[1] != published.name:
        sys.exit(
            f"tilesweep: {target} is not of this sweep, which writes to {published}/. "
            f"Add --config name={parts[1]}, and arch= if it is for another chip."
        )
    return LAST_RULE
