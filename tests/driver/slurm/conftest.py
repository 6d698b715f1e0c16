import os

import pytest


@pytest.fixture
def stand_ins(cluster, monkeypatch):
    """Put the cluster's stand-ins for squeue and sbatch before the real ones."""
    monkeypatch.setenv("PATH", str(cluster.bin), prepend=os.pathsep)
