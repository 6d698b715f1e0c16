"""A Hugging Face config.json, and whether its architecture is one that tilesweep can derive."""

import re
from collections.abc import Mapping
from typing import Any

from tilesweep.workloads.files.cells import as_text, plain, quoted, whole
from tilesweep.workloads.files.grid import listed
from tilesweep.workloads.tally import Tally

_MAX_LAYERS = 10_000
_GATED = re.compile(
    r"llama|mistral|mixtral|qwen2(_moe|_vl|_5_vl)?|qwen3(_vl)?(_moe)?|deepseek_v[23]|gemma[23]?"
    r"|glm4(_moe)?|phi3|olmo2|olmoe|granite|cohere|seed_oss"
)
_NOT_GATED = ("gpt_neox", "phi", "starcoder2", "nemotron")
# Where it is left out, these take a fixed size and not their share of hidden_size.
_HEAD_DIMS = dict.fromkeys(("gemma", "gemma2", "gemma3"), 256) | dict.fromkeys(
    ("qwen3", "qwen3_vl", "glm4", "seed_oss"), 128
)
_STRUCTURAL = re.compile(
    r"expert|moe|shared|mamba|ssm|linear_|hybrid|lora_rank|index_|cross_att|encoder|block_configs"
    r"|multi_query|kv_heads|kv_channels|query_groups|output_gate|layers_block|attn_type|conv_"
)
_UNDERSTOOD = re.compile(
    r"(num|num_local|n_routed|n_shared)_experts|num_experts_per_tok|experts_per_token"
    r"|(moe|shared_expert)_intermediate_size|moe_layer_freq|(q|kv)_lora_rank"
)
_PLAIN_LAYERS = ("full_attention", "sliding_attention", "chunked_attention")


def is_model_config(document: object) -> bool:
    marks = {"model_type", "architectures", "hidden_size", "text_config"}
    return isinstance(document, dict) and not marks.isdisjoint(document)


class ModelConfig:
    """Reads the keys of a language model's config. What can't be derived raises ValueError."""

    def __init__(self, document: Mapping[str, Any], tally: Tally) -> None:
        self._tally = tally
        self._keys = dict(document)
        for nest in ("text_config", "llm_config", "language_config"):
            if isinstance(inner := document.get(nest), dict):
                inherited = ("model_type", "dtype", "torch_dtype", "quantization_config")
                self._keys = {key: document.get(key) for key in inherited} | {
                    key: value for key, value in inner.items() if value is not None
                }
                tally.note(f"Only the language model is read, from {nest}.")
                break
        self.model_type = self.text("model_type").removesuffix("_text")
        self.is_gated = self.model_type not in _NOT_GATED
        if self.is_gated and not _GATED.fullmatch(self.model_type):
            self._assume_usual_layers()
        self.layers = whole("num_hidden_layers", self._needed("num_hidden_layers"), 1, _MAX_LAYERS)

    def text(self, key: str) -> str:
        return plain(as_text(self._keys.get(key)))

    def size(self, key: str) -> int:
        return whole(key, self._needed(key))

    def optional(self, key: str, default: int = 0) -> int:
        return (whole(key, text, 0) if (text := self.text(key)) else 0) or default

    def usual(self, key: str, default: int = 0) -> int:
        """Return a key's number, which may be null. If it is missing, note that it is assumed."""
        if key not in self._keys:
            self._tally.note(f"The config has no {key}, so {default} is assumed.")
        return self.optional(key, default)

    def items(self, key: str) -> list[str]:
        value = self._keys.get(key) or []
        if not isinstance(value, list):
            raise ValueError(f"{key} must be a list")
        return [plain(as_text(item)) for item in value]

    @property
    def head_dim(self) -> int:
        if given := self.optional("head_dim", _HEAD_DIMS.get(self.model_type, 0)):
            return given
        size, rest = divmod(self.size("hidden_size"), self.size("num_attention_heads"))
        if rest:
            raise ValueError("num_attention_heads doesn't divide hidden_size. Add head_dim")
        return size

    @property
    def quantisation(self) -> str | None:
        if not isinstance(given := self._keys.get("quantization_config"), dict):
            return None
        method = plain(as_text(given.get("quant_method")))
        return "fp8" if "fp8" in method else f"quantised by {quoted(method or 'some method')}"

    def _needed(self, key: str) -> str:
        if not (text := self.text(key)):
            raise ValueError(f"it has no {key}. Add that, or list the shapes in a table")
        return text

    def _assume_usual_layers(self) -> None:
        name = quoted(self.model_type) if self.model_type else "a model with no model_type"
        strange = [
            quoted(str(key))
            for key in self._keys
            if _STRUCTURAL.search(str(key)) and not _UNDERSTOOD.fullmatch(str(key))
            if self.text(key) not in ("", "false", "0", "[]")
        ]
        strange += map(quoted, sorted(set(self.items("layer_types")) - set(_PLAIN_LAYERS)))
        if strange:
            raise ValueError(
                f"tilesweep can't derive the layers of {name}, which has {listed(strange, 3)}. "
                "Give a profile of it, or a table of its shapes"
            )
        activation = self.text("hidden_act") or self.text("hidden_activation") or "silu"
        self.is_gated = bool(re.search("silu|swish|glu", activation))
        self._tally.note(
            f"tilesweep doesn't know {name}, and assumes the usual decoder layers, with "
            f"{'a' if self.is_gated else 'no'} gate in the MLP. Check the shapes against the model."
        )
