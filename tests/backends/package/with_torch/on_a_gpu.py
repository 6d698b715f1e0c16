"""A GPU's package, whose stand-in kernel runs on the host. So CPU tensors pose as the GPU's."""

import contextlib
from types import SimpleNamespace

import pytest
import tilesweep_ops as ops
import torch

X, WEIGHT = torch.randn(8, 64), torch.randn(64, 128).T


@pytest.fixture
def gpu(monkeypatch):
    """The stand-in kernel takes only the stream 5. Device 0 is an sm80, and device 1 an sm86."""
    current = SimpleNamespace(cuda_stream=5, device=0)
    monkeypatch.setattr(ops.gpu, "TENSORS", "cpu")
    monkeypatch.setattr(ops.plans, "_plans", {})
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current.device)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: current)
    return current


def reason_for(x, weight):
    ops.reset_calls()
    torch.testing.assert_close(ops.linear(x, weight), x @ weight.T, rtol=0, atol=1e-4)
    return ops.calls()[0].reason


def moved(tensor):
    return torch.cat([torch.zeros(1), tensor.flatten()])[1:].view(tensor.shape)


def test_it_launches_on_the_stream_of_the_moment(gpu):
    assert reason_for(X, WEIGHT) is None
    gpu.cuda_stream = 6
    with pytest.raises(RuntimeError, match="no such stream"):
        ops.linear(X, WEIGHT)


def test_misaligned_activations_are_copied_and_weights_fall_back(gpu):
    assert reason_for(moved(X), WEIGHT) is None
    assert "multiple of 16" in reason_for(X, moved(WEIGHT.T).T)


def test_another_architecture_falls_back(gpu):
    gpu.device = 1
    assert "device 1 is sm86" in reason_for(X, WEIGHT)


def test_cpu_tensors_fall_back():
    assert reason_for(X, WEIGHT) == "the package was built for cuda tensors, not cpu"
