"""Which architectures the graph builders cover, judged by a model's config.json alone."""

from dataclasses import dataclass
from typing import Any

_GLOBAL, _LOCAL = "full_attention", "sliding_attention"
_OLD_THETAS = {_GLOBAL: ("global_rope_theta", 160_000), _LOCAL: ("local_rope_theta", 10_000)}


@dataclass(frozen=True)
class Layer:
    theta: float  # the base of its rotary embedding
    reach: int | None  # how many tokens it sees on each side, or None for all


def obstacle(config: dict[str, Any]) -> str:
    """Why no builder reproduces this architecture exactly, or nothing if one does."""
    kind = config.get("model_type", "unknown")
    if kind not in ("bert", "roberta", "xlm-roberta", "modernbert") or "auto_map" in config:
        return f"its architecture is {kind}"
    is_usual = _is_usual_modernbert if kind == "modernbert" else _is_usual_bert
    return "" if is_usual(config) else "it has an unusual activation, attention or position embedding"


def modernbert_layers(config: dict[str, Any]) -> list[Layer]:
    """transformers 5 lists the layers and their rotations, where version 4 had a period and two thetas."""
    period = config.get("global_attn_every_n_layers", 3)
    periodic = [_LOCAL if n % period else _GLOBAL for n in range(config["num_hidden_layers"])]
    reaches = {_GLOBAL: None, _LOCAL: config.get("local_attention", 128) // 2}
    kinds = config.get("layer_types") or periodic
    return [Layer(_rotation(config, kind)["rope_theta"], reaches[kind]) for kind in kinds]


def _rotation(config: dict[str, Any], kind: str) -> dict[str, Any]:
    old = {"rope_type": "default", "rope_theta": config.get(*_OLD_THETAS[kind])}
    return old | ((config.get("rope_parameters") or {}).get(kind) or {})


def _is_usual_bert(config: dict[str, Any]) -> bool:
    is_absolute = config.get("position_embedding_type", "absolute") == "absolute"
    return is_absolute and config.get("hidden_act") == "gelu"


def _is_usual_modernbert(config: dict[str, Any]) -> bool:
    activations = {config.get(key, "gelu") for key in ("hidden_activation", "classifier_activation")}
    rotations = [_rotation(config, kind) for kind in (_GLOBAL, _LOCAL)]
    return (
        activations <= {"gelu", "silu", "swish"}
        and set(config.get("layer_types") or ()) <= {_GLOBAL, _LOCAL}
        and config.get("local_attention", 128) >= 2
        and all(rotation["rope_type"] == "default" and rotation["rope_theta"] for rotation in rotations)
        and not (config.get("rope_scaling") or config.get("is_causal"))
    )
