"""Reading settings from YAML or JSON."""

from pathlib import Path
from typing import Any

import yaml

from tilesweep.core.errors import UserError


class _TextLoader(yaml.SafeLoader):
    """Keeps values as they were typed, since `007` or `1.10` may be a name, and refuses repeats."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag in ("bool", "float", "int", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def parse_yaml_value(text: str) -> Any:
    return yaml.load(text, _TextLoader)


def read_config_file(path: Path, what: str = "config file") -> dict[str, Any]:
    """Read a YAML or JSON file of settings."""
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _TextLoader)
    except OSError as error:
        raise UserError(f"Can't read the {what} {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"The {what} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold lines of the form 'key: value'.")
    return content
