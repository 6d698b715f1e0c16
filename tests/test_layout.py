"""The code's layout, where import-linter can't check it."""

from collections import Counter

from tilesweep.core.paths import PACKAGE


def test_no_folder_has_over_twenty_modules():
    sizes = Counter(path.parent for path in PACKAGE.rglob("*.py") if path.stem != "__init__")
    assert max(sizes.values()) <= 20, sizes.most_common(1)
