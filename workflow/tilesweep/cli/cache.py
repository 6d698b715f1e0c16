"""`tilesweep cache`: shows, verifies and prunes the cache."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from tilesweep.core.config.arguments import gather_config
from tilesweep.core.config.durations import seconds_in
from tilesweep.core.errors import UserError, suggest
from tilesweep.core.wording import counted
from tilesweep.store import upkeep
from tilesweep.store.cache import Cache

_ACTIONS = ("show", "verify", "prune")
_TITLES = {
    "libraries": "libraries",
    "kernels": "kernels",
    "measurements": "measurements",
    "final": "final checks",
    "second": "second looks",
}


def cache(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[show|verify|prune] [cache_dir=DIR]")
    ] = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="prune: what is unused for so long, as in 30d."),
    ] = None,
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="prune: down to this size, as in 20G.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="prune: remove nothing.")] = False,
    repair: Annotated[bool, typer.Option("--repair", help="verify: drop the damage.")] = False,
    configfile: Annotated[
        list[Path] | None, typer.Option("--configfile", help="A file that sets cache_dir.")
    ] = None,
) -> None:
    """Show, verify or prune the cache. Sweeps may be using it meanwhile."""
    from tilesweep.store.cache_folder import cache_folder
    from tilesweep.sweep.resolve import load_settings

    action, pairs = _split(words or [])
    if action != "prune" and (older_than or max_size or dry_run):
        raise UserError("--older-than, --max-size and --dry-run are for 'tilesweep cache prune'.")
    if action != "verify" and repair:
        raise UserError("--repair is for 'tilesweep cache verify'.")
    setting = load_settings(gather_config(configfile or (), pairs)).cache_dir
    folder = cache_folder(setting)
    if setting and not folder.is_dir():
        raise UserError(f"cache_dir: there is no folder {folder}.")
    if action == "show":
        _show(folder)
    elif action == "verify":
        _verify(folder, repair=repair)
    else:
        _prune(folder, older_than, max_size, dry_run=dry_run)


def _split(words: list[str]) -> tuple[str, list[str]]:
    actions = [word for word in words if "=" not in word] or ["show"]
    if len(actions) > 1:
        raise UserError("Name one of show, verify and prune. A folder goes in cache_dir=DIR.")
    if actions[0] not in _ACTIONS:
        raise UserError(f"cache has no action {actions[0]!r}. {suggest(actions[0], _ACTIONS)}")
    return actions[0], [word for word in words if "=" in word]


def _show(folder: Path) -> None:
    items = upkeep.list_items(Cache(folder))
    counts = upkeep.count_entries(items)
    print(f"{folder}: {_amount(items)}")
    for kind, title in _TITLES.items():
        if own := [item for item in items if item.kind == kind]:
            days = [datetime.fromtimestamp(pick(x.used for x in own)).date() for pick in (min, max)]
            span = " to ".join(map(str, dict.fromkeys(days)))
            print(f"{counts[kind]:>12,} {title:<13} {_amount(own)}, last used {span}")
    if running := len(Cache(folder).running_since_ns()):
        print(f"In use by {counted(running, 'sweep')}.")


def _verify(folder: Path, *, repair: bool) -> None:
    items = upkeep.list_items(Cache(folder))
    damage = list(upkeep.find_damage(items))
    for item, what in damage:
        print(f"{item.path.relative_to(folder)}: {what}")
    print(f"Checked {_amount(items)}: {len(damage):,} damaged.")
    if damage and repair:
        outcome = upkeep.repair(Cache(folder), [item for item, _ in damage])
        print(f"Repaired {len(outcome.done):,}.")
        _report_the_rest(outcome)
        raise typer.Exit(int(len(outcome.done) < len(damage)))
    if damage:
        print("Sweeps do damaged work again. 'tilesweep cache verify --repair' drops it now.")
        raise typer.Exit(1)


def _prune(folder: Path, older_than: str | None, max_size: str | None, *, dry_run: bool) -> None:
    if older_than is None and max_size is None:
        raise UserError("Say what to prune: --older-than 30d, --max-size 20G, or both.")
    try:
        age_s = None if older_than is None else seconds_in(older_than)
    except ValueError as error:
        raise UserError(f"Bad --older-than {older_than!r}: {error}.") from None
    max_bytes = None if max_size is None else _bytes_in(max_size)
    outcome = upkeep.prune(Cache(folder), older_than_s=age_s, max_bytes=max_bytes, dry_run=dry_run)
    print(f"{'Would remove' if dry_run else 'Removed'} {_amount(outcome.done)}.")
    print(f"{folder}: {_amount(upkeep.list_items(Cache(folder)))}")
    _report_the_rest(outcome)
    raise typer.Exit(int(bool(outcome.failed)))


def _report_the_rest(outcome: upkeep.UpkeepResult) -> None:
    if outcome.in_use:
        print(f"Kept {_amount(outcome.in_use)}, which a running sweep may need.")
    if outcome.failed:
        item, reason = outcome.failed[0]
        print(f"Couldn't change {len(outcome.failed):,}, such as {item.path}: {reason}.")


def _bytes_in(text: str) -> int:
    """Parse a size such as 20G. A bare 20 is refused, since 20 bytes would empty the cache."""
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(B|[KMGT](?:i?B)?)|0", text, re.IGNORECASE)
    if not found:
        raise UserError(f"Bad --max-size {text!r}: give a number and a unit, such as 500M or 20G.")
    return int(float(found[1]) * 1024 ** "BKMGT".index(found[2][0].upper())) if found[1] else 0


def _amount(items: list[upkeep.Item]) -> str:
    size = sum(item.bytes for item in items)
    power = min(max(size.bit_length() - 1, 10) // 10, 4)
    return f"{size / 1024**power:,.1f} {' KMGT'[power]}iB in {counted(len(items), 'file')}"
