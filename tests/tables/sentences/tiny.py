"""A sentence encoder small enough to build in a test. Words of one topic have nearly the same vector."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

TOPICS = {"pet": ["cat", "dog", "puppy"], "money": ["cash", "coin", "fee"], "food": ["rice", "soup", "pie"]}
WORDS = ["[UNK]", "[CLS]", "my", "the", *(word for words in TOPICS.values() for word in words)]
WIDTH = 8


def token_vectors(seed=0):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(len(WORDS), WIDTH)) * 0.2
    vectors[4:] += np.repeat(3 * np.eye(3, WIDTH), 3, axis=0)
    return vectors.astype(np.float32)


def write_graph(path, seed=0):
    """Like a real one, it quantises by the range of its whole batch."""
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["exact"]),
        helper.make_node("DynamicQuantizeLinear", ["exact"], ["coarse", "step", "zero"]),
        helper.make_node("DequantizeLinear", ["coarse", "step", "zero"], ["last_hidden_state"]),
    ]
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"])
        for name in ("input_ids", "attention_mask")
    ]
    output = helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, ["batch", "tokens", WIDTH])
    table = numpy_helper.from_array(token_vectors(seed), "table")
    graph = helper.make_graph(nodes, "tiny", inputs, [output], [table])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)


def write_encoder(folder, seed=0, configs=None):
    padding = {"direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "[UNK]"}
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "padding": {"strategy": {"Fixed": 16}, "pad_to_multiple_of": None, **padding},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    for name, content in {"tokenizer.json": tokenizer, **(configs or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    write_graph(folder / "model.onnx", seed)
    return folder
