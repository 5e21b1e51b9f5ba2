import huggingface_hub
import numpy as np
import pytest

from manyway.tables.sentences.files import find_folder, graph_files
from manyway.tables.sentences.runtime import SentenceEncoder
from tests.tables.sentences.tiny import WORDS, token_vectors, write_encoder, write_graph

CAT, COIN = token_vectors()[[WORDS.index("cat"), WORDS.index("coin")]]


@pytest.mark.parametrize(
    ("configs", "expected"),
    [
        ({}, CAT + COIN),
        ({"tokenizer_config.json": {"model_max_length": 1e30}}, CAT + COIN),
        ({"1_Pooling/config.json": {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": False}}, CAT),
        ({"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}, np.maximum(CAT, COIN)),
        ({"1_Pooling/config.json": {"pooling_mode": "lasttoken"}}, COIN),
        ({"sentence_bert_config.json": {"max_seq_length": 1}}, CAT),
        ({"config.json": {"max_position_embeddings": 1}}, CAT),
    ],
)
def test_the_encoders_own_pooling_and_length_hold(tmp_path, configs, expected):
    vector = SentenceEncoder("tiny", write_encoder(tmp_path, configs=configs)).embed("cat coin")
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=0.01)


def test_the_hash_follows_the_content_and_not_the_place(tmp_path):
    shorter = {"sentence_bert_config.json": {"max_seq_length": 3}}
    digests = [
        SentenceEncoder(name, write_encoder(tmp_path / name, seed, configs)).id.digest
        for name, seed, configs in [("a", 0, {}), ("b", 0, {}), ("c", 1, {}), ("d", 0, shorter)]
    ]
    assert digests[0] == digests[1] and len(set(digests)) == 3


def test_only_the_quantised_graph_is_fetched_and_it_serves_offline(tmp_path, monkeypatch):
    (write_encoder(tmp_path) / "onnx").mkdir()
    write_graph(quantised := tmp_path / "onnx/model_quantized.onnx")
    names, fetched = ["model.onnx", "onnx/model_quantized.onnx", "tokenizer.json", "model.safetensors"], []

    def download(model_id, name, revision):
        fetched.append((name, revision))
        return str(tmp_path / name)

    def unreachable(*_, **__):
        raise OSError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: names)
    assert graph_files(find_folder("owner/tiny@v1")) == [quantised]
    assert fetched == [(names[1], "v1"), (names[2], "v1")]
    monkeypatch.setattr(huggingface_hub, "list_repo_files", unreachable)
    assert find_folder("owner/tiny") == tmp_path
