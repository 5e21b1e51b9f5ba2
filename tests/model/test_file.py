import io
import json
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from manyway.errors import InvalidInput
from manyway.model.codec import flatten, rebuild
from manyway.model.file import load_model, save_model
from manyway.tables.table import Table
from tests.training.jobs import blobs, fit, predict, table_of

MATRIX, LABELS = blobs()
COLUMNS = {"kind": np.array(["value", "é", "ndarray", None, "é"] * 30), "gappy": [None, 1.5, 2.5, 4, 7] * 30}


@pytest.fixture(scope="module")
def model():
    return fit(table_of(MATRIX, LABELS, **COLUMNS), strategy="one_vs_one", class_weight={"0": 2})


@pytest.fixture
def path(model, tmp_path):
    with (tmp_path / "model").open("wb") as file:
        save_model(model, file)
    return tmp_path / "model"


def rewrite(path, name, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)


def test_a_loaded_model_is_the_saved_one(model, path):
    loaded = load_model(path)
    assert (loaded.spec, loaded.report, loaded.parameters()) == (model.spec, model.report, model.parameters())
    np.testing.assert_array_equal(
        predict(loaded, MATRIX, **COLUMNS).probabilities, predict(model, MATRIX, **COLUMNS).probabilities
    )
    assert model.training_hashes.nbytes < loaded.nbytes < path.stat().st_size


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_model_of_a_matrix_is_loaded(container, tmp_path):
    table = Table({"X": container(MATRIX), "y": pa.chunked_array([LABELS])})
    model = fit(table, target="y")
    with (tmp_path / "model").open("wb") as file:
        save_model(model, file)
    loaded = load_model(tmp_path / "model")
    np.testing.assert_array_equal(
        loaded.predict(loaded.schema.read(table)).scores, model.predict(model.schema.read(table)).scores
    )


def test_containers_keep_their_types():
    plain = {"kind": (1, [2.5, None]), 3: {"kind": "ndarray", "value": True}, "big": 2**70}
    matrix = sparse.csr_array(np.eye(3, dtype=np.float32))
    rebuilt_plain, rebuilt_matrix = rebuild(*flatten([plain, matrix]), {})
    assert rebuilt_plain == plain
    np.testing.assert_array_equal(rebuilt_matrix.toarray(), matrix.toarray(), strict=True)


def test_a_newer_version_is_refused(path):
    rewrite(path, "format.json", lambda _: json.dumps({"version": 99}))
    with pytest.raises(InvalidInput, match=r"version 99.*upgrade"):
        load_model(path)


def test_an_unlisted_class_is_refused(path):
    rewrite(path, "model.json", lambda content: content.replace(b'"Decoder"', b'"Path"'))
    with pytest.raises(InvalidInput, match="'Path' is not a part"):
        load_model(path)


def test_an_array_of_objects_is_refused(path):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], dtype=object))
    rewrite(path, "arrays/0.npy", lambda _: buffer.getvalue())
    with pytest.raises(InvalidInput, match="Object arrays"):
        load_model(path)


def test_a_compressed_file_is_refused_unread(path):
    rewrite(path, "model.json", bytes, zipfile.ZIP_DEFLATED)
    with pytest.raises(InvalidInput, match="compressed"):
        load_model(path)


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_truncated_file_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InvalidInput, match="not a whole"):
        load_model(path)
