"""A model's pooling, prompts and input length, read from its sentence-transformers files."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bookwheel.errors import ModelError

_MEAN_POOLING = {"pooling_mode": "mean"}
_OLD_POOLING_NAMES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
# Attention's memory grows with the square of the length: for 12 heads, 50 MB a copy here and 3 GB at 8,192.
MOST_TOKENS = 1024


@dataclass(frozen=True)
class Recipe:
    max_tokens: int
    pooling: str
    normalise: bool
    lowercase: bool
    query_prompt: str
    document_prompt: str


def read_json(file: Path) -> Any:
    """An empty object if the file is absent, as most of a model's files may be."""
    try:
        return json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    except ValueError as error:
        raise ModelError(f"{file} is not valid JSON ({error}). Download the model again.") from error


def read_modules(folder: Path) -> dict[str, Path]:
    """The model's steps by class name, each with its folder."""
    steps = read_json(folder / "modules.json")
    return {step["type"].rpartition(".")[2]: folder / step["path"] for step in steps}


def read_recipe(folder: Path) -> Recipe:
    modules = read_modules(folder)
    transformer = read_json(folder / "sentence_bert_config.json")
    general = read_json(folder / "config_sentence_transformers.json")
    prompts = general.get("prompts") or {}
    default = prompts.get(general.get("default_prompt_name"), "")
    pooling = read_json(modules["Pooling"] / "config.json") if "Pooling" in modules else _MEAN_POOLING
    return Recipe(
        max_tokens=min(transformer.get("max_seq_length") or _longest_input(folder), MOST_TOKENS),
        pooling=_pooling(pooling, has_prompts=any(prompts.values())),
        normalise="Normalize" in modules,
        lowercase=bool(transformer.get("do_lower_case")),
        query_prompt=prompts.get("query") or default,
        document_prompt=prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or default,
    )


def first_position(config: dict[str, Any]) -> int:
    """RoBERTa and its relatives number positions from after the padding token."""
    return int(config.get("pad_token_id", 1)) + 1 if "roberta" in config.get("model_type", "") else 0


def _longest_input(folder: Path) -> int:
    config = read_json(folder / "config.json")
    positions = int(config.get("max_position_embeddings", 512)) - first_position(config)
    return min(positions, int(read_json(folder / "tokenizer_config.json").get("model_max_length", positions)))


def _pooling(config: dict[str, Any], *, has_prompts: bool) -> str:
    old = [key.removeprefix("pooling_mode_") for key, on in config.items() if "pooling_mode_" in key and on]
    modes = config.get("pooling_mode") or [_OLD_POOLING_NAMES.get(name, name) for name in old]
    pooling = modes if isinstance(modes, str) else "+".join(modes)
    skips_prompt = has_prompts and not config.get("include_prompt", True)
    return f"{pooling} without the prompt" if skips_prompt else pooling
