"""Config keys from the command line."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml

from tilesweep.core.config.config_file import parse_yaml, read_config_file
from tilesweep.core.errors import UserError

# These keys take any text, even none, except for what matches here.
_NOT_PLAIN = {"expect": r"null|''|\"\"", "program_args": r"null|\[[\"'].*\]|\[\]"}


def gather_config(files: Iterable[Path], pairs: Iterable[str]) -> dict[str, Any]:
    """Merge config files and KEY=VALUE pairs into one config.

    Later files replace the keys of earlier ones, and KEY=VALUE pairs replace both.
    """
    config: dict[str, Any] = {}
    for file in files:
        config |= {str(key): value for key, value in read_config_file(file).items()}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise UserError(f"Bad argument {pair!r}: write KEY=VALUE, such as shapes=256x512x1024.")
        if key in _NOT_PLAIN and not re.fullmatch(_NOT_PLAIN[key], text):
            config[key] = text
            continue
        if not text.strip():
            raise UserError(f"{key}= has no value. Give one, or {key}=null for its default.")
        try:
            is_yaml = text.lstrip().startswith(("[", "{", "'", '"')) or text == "null"
            config[key] = parse_yaml(text, key) if is_yaml else text
        except yaml.YAMLError:
            raise UserError(
                f"Bad {key} {text!r:.200}: it is not a valid YAML list or map."
            ) from None
    return config


def flags_as_value(words: Sequence[str] | None) -> str:
    """Spell flags as a value that `gather_config` reads back. It takes a leading quote for YAML."""
    text = shlex.join(words or ()) or "null"
    return json.dumps(words, ensure_ascii=False) if text.startswith("'") else text


def files_and_keys(arguments: Sequence[str]) -> tuple[list[Path], dict[str, Any]]:
    """Split arguments into files and KEY=VALUE pairs. A file may well be called m=256.csv."""
    # Unlike Path's, this test doesn't fail on a value that is too long for a file's name.
    pairs = [each for each in arguments if re.match(r"\w+=", each) and not os.path.lexists(each)]
    return [Path(each) for each in arguments if each not in pairs], gather_config((), pairs)
