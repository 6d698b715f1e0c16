import pytest

from tilesweep.core.errors import UserError
from tilesweep.core.settings import parse_settings
from tilesweep.workloads.read import read_workload


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file with no suffix, or a path, or rows."""

    def read(source, **keys):
        if isinstance(source, str | bytes):
            content, source = source, tmp_path / "input"
            source.write_bytes(content.encode() if isinstance(content, str) else content)
        given = source if isinstance(source, list) else str(source)
        return read_workload(parse_settings(keys, {"workload": given}))

    return read


@pytest.fixture
def counts(read):
    def counts(source, **keys):
        return {str(each): usage.count for each, usage in read(source, **keys).usages.items()}

    return counts


@pytest.fixture
def refusal(read):
    def refusal(source, **keys):
        with pytest.raises(UserError) as caught:
            read(source, **keys)
        return str(caught.value)

    return refusal
