"""Content hashes, for cache keys, fingerprints and checksums."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """Hash values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tree_digest(root: Path) -> str:
    """Hash the names and contents of the files under `root`, wherever `root` itself is."""
    files = {path.relative_to(root): path for path in root.rglob("*") if path.is_file()}
    return digest(
        {
            name.as_posix(): file_digest(path)
            for name, path in files.items()
            if not any(part.startswith((".", "__pycache__")) for part in name.parts)
        }
    )
