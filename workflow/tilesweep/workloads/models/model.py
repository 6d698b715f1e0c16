"""The problems of one step of a language model."""

from collections.abc import Mapping
from typing import Any

from tilesweep.core.errors import UserError
from tilesweep.core.m_range import MOST_ROWS, parse_range
from tilesweep.core.problem import MAX_DIMENSION, MAX_GROUPS, DType, Layout, Op, Shape
from tilesweep.workloads.files.cells import Skip, dtype_of
from tilesweep.workloads.models.model_config import ModelConfig
from tilesweep.workloads.models.projections import Projection, projections
from tilesweep.workloads.tally import GemmCall, Tally

DEFAULT_TOKENS = (1, 16, 128, 2048)


def read_model(document: Mapping[str, Any], name: str, tally: Tally) -> None:
    try:
        _add_steps(ModelConfig(document, tally), tally)
    except ValueError as error:
        raise UserError(f"{name}: {error}.") from None


def _add_steps(config: ModelConfig, tally: Tally) -> None:
    settings = tally.settings
    tp, ep = settings.tp or 1, settings.ep or 1
    weights = list(projections(config, tp, ep, tally))
    dtype = _dtype(config, tally)
    usual_output = Op.GEMM.outputs(dtype)[0] if dtype and not settings.out_dtype else None
    layout = None if settings.layout else Layout.RC
    if not settings.tokens:
        tally.assume("tokens", ",".join(map(str, DEFAULT_TOKENS)))
    if ep > tp and any(weight.experts for weight in weights):
        tally.note(
            f"The {ep} cards of ep share one step's tokens. If each of the {ep // tp} replicas "
            f"brings its own, the experts have the shapes of {ep // tp} times as many tokens."
        )
    for tokens in dict.fromkeys(settings.tokens or DEFAULT_TOKENS):
        fewest, most = parse_range(tokens) if isinstance(tokens, str) else (tokens, tokens)
        for weight in weights:
            op = Op.GROUPED_M if weight.experts else Op.GEMM
            m_from, shape = _shape(weight, fewest, config, ep).m, _shape(weight, most, config, ep)
            if m_from < shape.m > MOST_ROWS:
                raise ValueError(
                    f"{most} tokens give {weight.label} {shape.m} rows, "
                    f"but a range may reach at most {MOST_ROWS}"
                )
            call = GemmCall(shape, op, dtype, usual_output, layout, weight.experts, m_from=m_from)
            tally.add(call, weight.count, weight.label)


def _shape(weight: Projection, tokens: int, config: ModelConfig, ep: int) -> Shape:
    rows = -(-tokens * config.size("num_experts_per_tok") // ep) if weight.experts else tokens
    shape = Shape(1, rows, weight.n, weight.k)
    if max(rows, weight.n, weight.k) > MAX_DIMENSION:
        raise ValueError(f"{weight.label} is {shape}, but no size may be over {MAX_DIMENSION}")
    if (weight.experts or 0) > MAX_GROUPS:
        raise ValueError(f"a card has over {MAX_GROUPS} experts")
    return shape


def _dtype(config: ModelConfig, tally: Tally) -> DType | None:
    """Return the checkpoint's dtype, or None to leave it to the settings."""
    dtype = None
    if not tally.settings.dtype and (text := config.text("dtype") or config.text("torch_dtype")):
        try:
            if (dtype := dtype_of(text)).bits < 16 and not dtype.is_integer:
                raise Skip(f"tilesweep has no plain {dtype} product")
        except (Skip, ValueError) as error:
            raise ValueError(f"{error}. Give dtype= to tune its shapes in another type") from None
    if how := config.quantisation:
        taken = dtype or ", ".join(tally.settings.dtype or [DType.FP16])
        tally.note(
            f"The checkpoint's weights are {how}, which tilesweep doesn't have. "
            f"These problems are in {taken}, as for a checkpoint converted to that."
        )
    return dtype
