"""The weight matrices of a decoder that one card holds, fused and split as vLLM does it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tilesweep.workloads.files.cells import whole
from tilesweep.workloads.models.model_config import ModelConfig
from tilesweep.workloads.tally import Tally

_VOCABULARY_PADDING = 64
_EXPERT_COUNTS = ("n_routed_experts", "num_experts", "num_local_experts")


@dataclass(frozen=True)
class Projection:
    label: str
    n: int
    k: int
    count: int
    experts: int | None = None
    """How many the card holds, for routed ones."""


def projections(config: ModelConfig, tp: int, ep: int, tally: Tally) -> Iterator[Projection]:
    hidden = config.size("hidden_size")
    if config.optional("kv_lora_rank") or config.model_type.startswith("deepseek_v"):
        yield from _latent_attention(config, tp)
        tally.note("kv_b_proj is as in prefill. A decode that absorbs it runs other products.")
    else:
        yield from _attention(config, tp)
    experts = max(map(config.optional, _EXPERT_COUNTS))
    sparse = _sparse_layers(config) if experts else 0
    if dense := config.layers - sparse:
        width = _share("intermediate_size", config.size("intermediate_size"), tp)
        yield from _mlp(config, "", width, dense)
    if sparse:
        yield Projection("router", experts, hidden, sparse)
        yield from _routed_experts(config, experts, sparse, tp, ep)
        yield from _shared_experts(config, sparse, tp)
    elif ep > 1:
        tally.note("ep is ignored, since the model has no experts.")
    vocabulary = config.size("vocab_size")
    if vocabulary % tp:
        vocabulary += -vocabulary % math.lcm(_VOCABULARY_PADDING, tp)
        tally.note(f"tp doesn't divide the vocabulary, so it is padded to {vocabulary}.")
    yield Projection("lm_head", vocabulary // tp, hidden, 1)
    if config.optional("num_nextn_predict_layers"):
        tally.note("The layers for multi-token prediction are left out.")


def _share(what: str, total: int, cards: int, key: str = "tp") -> int:
    if total % cards:
        raise ValueError(f"{what} is {total}, which {cards} cards can't share. Give another {key}")
    return total // cards


def _attention(config: ModelConfig, tp: int) -> Iterator[Projection]:
    hidden, all_heads = config.size("hidden_size"), config.size("num_attention_heads")
    heads = _share("num_attention_heads", all_heads, tp)
    all_kv_heads = config.usual("num_key_value_heads", all_heads)
    # With more cards than KV heads, each card has a copy of one.
    kv_heads = 1 if tp % all_kv_heads == 0 else _share("num_key_value_heads", all_kv_heads, tp)
    yield Projection("qkv_proj", (heads + 2 * kv_heads) * config.head_dim, hidden, config.layers)
    yield Projection("o_proj", hidden, heads * config.head_dim, config.layers)


def _latent_attention(config: ModelConfig, tp: int) -> Iterator[Projection]:
    hidden, layers = config.size("hidden_size"), config.layers
    heads = _share("num_attention_heads", config.size("num_attention_heads"), tp)
    nope, rope, value = map(config.size, ("qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim"))
    kv_rank = config.size("kv_lora_rank")
    if q_rank := config.usual("q_lora_rank"):
        yield Projection("qkv_a_proj", q_rank + kv_rank + rope, hidden, layers)
        yield Projection("q_b_proj", heads * (nope + rope), q_rank, layers)
    else:
        yield Projection("q_proj", heads * (nope + rope), hidden, layers)
        yield Projection("kv_a_proj", kv_rank + rope, hidden, layers)
    yield Projection("kv_b_proj", heads * (nope + value), kv_rank, layers)
    yield Projection("o_proj", hidden, heads * value, layers)


def _mlp(config: ModelConfig, prefix: str, width: int, layers: int) -> Iterator[Projection]:
    hidden = config.size("hidden_size")
    if config.is_gated:
        yield Projection(f"{prefix}gate_up_proj", 2 * width, hidden, layers)
    else:
        yield Projection(f"{prefix}up_proj", width, hidden, layers)
    yield Projection(f"{prefix}down_proj", hidden, width, layers)


def _sparse_layers(config: ModelConfig) -> int:
    """Count the layers with experts. DeepSeek counts its step from layer 0, and Qwen from 1."""
    like_deepseek = config.usual if config.optional("n_routed_experts") else config.optional
    first = like_deepseek("first_k_dense_replace")
    frequency, step = (config.optional(key, 1) for key in ("moe_layer_freq", "decoder_sparse_step"))
    dense = {whole("mlp_only_layers", item, 0) for item in config.items("mlp_only_layers")}
    return sum(
        layer % frequency == 0 and (layer + 1) % step == 0 and layer not in dense
        for layer in range(first, config.layers)
    )


def _expert_width(config: ModelConfig) -> int:
    has_own = config.text("moe_intermediate_size") or config.model_type.startswith(
        ("qwen", "deepseek", "glm")
    )
    return config.size("moe_intermediate_size" if has_own else "intermediate_size")


def _routed_experts(
    config: ModelConfig, experts: int, layers: int, tp: int, ep: int
) -> Iterator[Projection]:
    if max(tp, ep) % min(tp, ep):
        raise ValueError(f"one of tp={tp} and ep={ep} must be a multiple of the other")
    local = _share("the number of experts", experts, ep, "ep")
    width = _share("an expert's width", _expert_width(config), max(tp // ep, 1))
    return (replace(each, experts=local) for each in _mlp(config, "experts.", width, layers))


def _shared_experts(config: ModelConfig, layers: int, tp: int) -> Iterator[Projection]:
    like_deepseek = config.usual if config.optional("n_routed_experts") else config.optional
    gated = config.optional("shared_expert_intermediate_size")
    if width := gated or like_deepseek("n_shared_experts") * _expert_width(config):
        share = _share("the shared experts' width", width, tp)
        yield from _mlp(config, "shared_experts.", share, layers)
    if gated:
        yield Projection("shared_expert_gate", 1, config.size("hidden_size"), layers)
