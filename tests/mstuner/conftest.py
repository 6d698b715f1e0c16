import sys

import pytest

from tilesweep.cli.main import main


@pytest.fixture
def tilesweep(tmp_path, monkeypatch, capsys):
    """Run the command in this process, in an empty folder. Return its status and all it said."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tilesweep", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        code, printed = ended.value.code, capsys.readouterr()
        text = printed.out + printed.err
        return (1, text + code) if isinstance(code, str) else (code, text)

    return run
