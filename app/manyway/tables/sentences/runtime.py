"""A sentence encoder under onnxruntime. This module needs the `text` extra."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tokenizers

from manyway.tables.schema.words import EncoderId
from manyway.tables.sentences.files import TOKENIZER, graph_files
from manyway.tables.sentences.rules import POOLINGS, read_rules

_CHARACTERS_PER_TOKEN = 64  # far more than text has; it bounds the work on a huge cell
_POOLED, _BY_TOKEN = "sentence_embedding", ("last_hidden_state", "token_embeddings")


class SentenceEncoder:
    """Threads may share it."""

    def __init__(self, name: str, folder: Path) -> None:
        graph = graph_files(folder)
        tokenizer = json.loads((folder / TOKENIZER).read_bytes())
        self._rules = read_rules(folder, tokenizer)
        self._tokenizer = _unpadded(tokenizer, self._rules.most_tokens)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Texts are too short to share out; each thread takes its own.
        self._session = onnxruntime.InferenceSession(graph[0], options, ["CPUExecutionProvider"])
        self._inputs = {
            each.name: np.int32 if each.type == "tensor(int32)" else np.int64
            for each in self._session.get_inputs()
        }
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = next((name for name in (_POOLED, *_BY_TOKEN) if name in outputs), outputs[0])
        # Models store this hash, so what goes into it is part of their format.
        rules = f"{'+'.join(self._rules.poolings)} {self._rules.most_tokens} {self._rules.lower_case}"
        parts = [*map(_file_hash, [*graph, folder / TOKENIZER]), rules]
        self.id = EncoderId(name, hashlib.sha256(" ".join(parts).encode()).hexdigest(), len(self.embed("a")))

    def embed(self, text: str) -> np.ndarray:
        """(width,) float32, of unit length.

        One text a run: a quantised graph takes its ranges from the whole batch, padding included, so a
        text's vector would depend on its neighbours.
        """
        text = text[: _CHARACTERS_PER_TOKEN * self._rules.most_tokens].encode(errors="replace").decode()
        tokens = self._tokenizer.encode(text.lower() if self._rules.lower_case else text).ids
        ids = np.array([list(tokens) or [0]])
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size)[None],
        }
        feed = {name: known[name].astype(dtype) for name, dtype in self._inputs.items()}
        vector = self._session.run([self._output], feed)[0][0].astype(np.float32)
        if vector.ndim == 2:
            vector = np.concatenate([POOLINGS[name](vector) for name in self._rules.poolings])
        return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)


def _unpadded(description: dict[str, Any], most_tokens: int) -> Any:
    cut = {"direction": "Right", "strategy": "LongestFirst", "stride": 0, "max_length": most_tokens}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(description | {"padding": None, "truncation": cut}))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # since tokenizers 1.0


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
