"""Config keys from the command line."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from tilesweep.core.errors import UserError
from tilesweep.core.settings import read_config_file


def gather_config(files: Iterable[Path], pairs: Iterable[str]) -> dict[str, Any]:
    """Later files replace the keys of earlier ones, and KEY=VALUE pairs replace both."""
    config: dict[str, Any] = {}
    for file in files:
        config |= {str(key): value for key, value in read_config_file(file).items()}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise UserError(f"Bad argument {pair!r}: write KEY=VALUE, such as shapes=256x512x1024.")
        try:
            structured = text.lstrip().startswith(("[", "{"))
            config[key] = yaml.load(text, yaml.BaseLoader) if structured else text or None
        except yaml.YAMLError:
            raise UserError(f"Bad {key} {text!r}: it is not a valid YAML list or map.") from None
    return config
