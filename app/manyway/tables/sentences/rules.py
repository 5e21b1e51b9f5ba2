"""How an encoder's own files say that it reads a text: how much of it, and how tokens become one vector."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# From (n_tokens, width). Lengths do not matter, since the result is normalised.
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len": lambda tokens: tokens.mean(axis=0),
    "weightedmean": lambda tokens: np.arange(1, len(tokens) + 1) @ tokens,
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}
_USUAL_TOKENS, _NO_LIMIT = 512, 10**6  # configurations write 1e30 for no limit


class Rules(NamedTuple):
    poolings: tuple[str, ...]  # set side by side
    most_tokens: int
    lower_case: bool


def read_rules(folder: Path, tokenizer: dict[str, Any]) -> Rules:
    sentence = _config(folder, "sentence_bert_config.json")
    limits = (
        (tokenizer.get("truncation") or {}).get("max_length"),
        _config(folder, "tokenizer_config.json").get("model_max_length"),
        _config(folder, "config.json").get("max_position_embeddings"),
    )
    least = min((limit for limit in limits if limit and limit < _NO_LIMIT), default=_USUAL_TOKENS)
    return Rules(
        _poolings(_config(folder, "1_Pooling/config.json")),
        int(sentence.get("max_seq_length") or least),
        bool(sentence.get("do_lower_case")),
    )


def _poolings(config: dict[str, Any]) -> tuple[str, ...]:
    flags = (key for key, is_set in config.items() if key.startswith("pooling_mode_") and is_set)
    named = config.get("pooling_mode") or list(flags) or "mean"
    poolings = tuple(
        name.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for name in ([named] if isinstance(named, str) else named)
    )
    if unknown := set(poolings) - POOLINGS.keys():
        raise ValueError(f"its pooling {min(unknown)!r} is not supported")
    return poolings


def _config(folder: Path, name: str) -> dict[str, Any]:
    path = folder / name
    return json.loads(path.read_bytes()) if path.exists() else {}
