import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import manyway
from manyway.errors import ManywayError
from manyway.model.file.archive import load_model, save_model
from manyway.model.onnx_export import to_onnx
from manyway.service.predictions import _QUICK_WORK
from manyway.spec import PredictOptions
from manyway.tables.sentences.configured import configured_encoder
from manyway.training.executor import LocalExecutor
from manyway.training.train import train
from tests.tables.sentences.tiny import TOPICS, write_encoder
from tests.training.jobs import check, fit, inputs_of, table_from_rows

SETTING = "MANYWAY_TEXT_ENCODER"
LABELS = [topic for _ in range(20) for topic in TOPICS]
ROWS = [{"note": f"my {TOPICS[topic][n % 2]} {n % 10}", "n": n % 7} for n, topic in enumerate(LABELS)]
UNSEEN = [{"note": f"my {words[2]}", "n": 3} for words in TOPICS.values()]
TABLE = table_from_rows(ROWS, LABELS)
TREES = {"type": "one_vs_rest", "learner": {"type": "boosted_trees"}}
KERNEL = {"type": "one_vs_one", "learner": {"type": "kernel_svm"}}


@pytest.fixture(autouse=True)
def encoder(tmp_path, monkeypatch):
    monkeypatch.setenv(SETTING, str(write_encoder(tmp_path / "tiny")))


def reading(text="auto"):
    return {"text": text, "types": {"note": "text"}}


def saved(model, folder):
    with (folder / "model").open("wb") as file:
        save_model(model, file)
    return folder / "model"


def refusal(call):
    with pytest.raises(ManywayError) as caught:
        call()
    return caught.value.status, caught.value.code


@pytest.mark.parametrize(("asked", "resolved"), [("auto", "both"), ("embedding", "embedding")])
def test_words_never_seen_are_known_by_their_meaning(tmp_path, asked, resolved):
    model = fit(TABLE, preprocess=reading(asked))
    assert model.spec.preprocess.text == resolved
    assert model.report.important_columns[0].column == "note"
    assert manyway.load(saved(model, tmp_path)).predict(UNSEEN).tolist() == list(TOPICS)
    assert str(tmp_path).encode() not in (tmp_path / "model").read_bytes()
    assert model.work_per_row > _QUICK_WORK
    assert refusal(lambda: to_onnx(model)) == (422, "not_exportable")


@pytest.mark.parametrize("text", ["both", "embedding"])
@pytest.mark.parametrize(
    "strategy", ["softmax", KERNEL, TREES, {"type": "blend", "members": [KERNEL, TREES], "weights": [1, 1]}]
)
def test_explanations_add_up(strategy, text):
    model = fit(TABLE, preprocess=reading(text), strategy=strategy, validation={"type": "holdout"})
    answers = model.answer(model.schema.read_rows(UNSEEN), PredictOptions(explain=20))
    for each in answers.explanations:
        assert each["rest"] == pytest.approx(0, abs=1e-3)
    if strategy == "softmax":
        strongest = answers.explanations[0]["reasons"][0]
        assert (strongest["column"], strongest["value"], strongest["word"]) == ("note", "my puppy", None)


def test_a_row_does_not_depend_on_its_neighbours():
    model = fit(TABLE, preprocess=reading("embedding"))
    rows = [*UNSEEN, {"note": "the", "n": 1}, {"note": None, "n": 1}, {"note": "pie cat " * 10**5, "n": 1}]
    matrix = model.scorer.view.matrix
    alone = np.vstack([matrix(model.schema.read_rows([row])) for row in rows])
    np.testing.assert_array_equal(matrix(model.schema.read_rows(rows)), alone)


def test_a_job_embeds_each_distinct_text_once_and_can_stop_meanwhile(monkeypatch):
    texts, embed = [], configured_encoder().embed
    monkeypatch.setattr(configured_encoder(), "embed", lambda text: texts.append(text) or embed(text))
    fit(TABLE, preprocess=reading(), validation={"type": "cross_validation"})
    assert sorted(texts) == sorted({row["note"] for row in ROWS})

    def stop(done):
        raise InterruptedError

    texts.clear()
    table = table_from_rows([{"note": f"cat {n}"} for n in range(600)], LABELS * 10)
    with pytest.raises(InterruptedError):
        train(inputs_of(table, preprocess=reading()), LocalExecutor(lambda: 2), stop)
    assert 0 < len(texts) < 600


@pytest.mark.parametrize("code", ["no_text_encoder", "text_encoder_mismatch"])
def test_without_its_encoder_a_model_opens_but_does_not_predict(tmp_path, monkeypatch, code):
    path = saved(fit(TABLE, preprocess=reading()), tmp_path)
    monkeypatch.setenv(SETTING, "" if code == "no_text_encoder" else str(write_encoder(tmp_path / "b", 1)))
    model = manyway.load(path)
    model.save(tmp_path / "copy")
    assert model.report.accuracy == 1
    assert refusal(lambda: model.predict(UNSEEN)) == (422, code)


def test_a_missing_or_broken_encoder_is_refused_before_the_job(tmp_path, monkeypatch):
    monkeypatch.delenv(SETTING)
    assert refusal(lambda: check(inputs_of(TABLE, preprocess=reading("both")))) == (422, "no_text_encoder")
    assert fit(TABLE, preprocess=reading()).spec.preprocess.text == "tfidf"
    for source in (tmp_path, tmp_path / "absent"):
        monkeypatch.setenv(SETTING, str(source))
        assert refusal(lambda: check(inputs_of(TABLE, preprocess=reading()))) == (503, "text_encoder_failed")
    check(inputs_of(TABLE, preprocess=reading("tfidf")))
    check(inputs_of(TABLE, preprocess={"ignore": ["note"]}))


def test_without_the_setting_the_extra_is_not_imported():
    code = (
        "import sys, manyway.training.train\n"
        "assert not {'onnxruntime', 'tokenizers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], env=os.environ | {SETTING: ""}, check=True)


def test_a_warm_start_may_change_how_text_is_read():
    earlier = fit(TABLE, preprocess=reading("tfidf"))
    for text in ("both", "embedding"):
        earlier = fit(TABLE, preprocess=reading(text), earlier=earlier)
        assert earlier.report.accuracy == 1


@pytest.mark.parametrize("fault", [{"scale": 0.0}, {"centre": np.zeros(3)}, {"name": "n"}])
def test_the_checked_import_finds_a_faulty_embedding(tmp_path, fault):
    model = fit(TABLE, preprocess=reading(), validation={"type": "none"})
    view = model.scorer.view
    *others, text = view.preprocessor.encoders
    encoders = (*others, replace(text, meaning=replace(text.meaning, **fault)))
    view = replace(view, preprocessor=replace(view.preprocessor, encoders=encoders))
    path = saved(replace(model, scorer=replace(model.scorer, view=view)), tmp_path)
    assert refusal(lambda: load_model(path, checked=True)) == (422, "invalid_model_file")
