import io
import json
import zipfile
from dataclasses import replace
from typing import get_args

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from manyway.engine.linear.machines import LinearMachines
from manyway.engine.privacy.filter import Cells
from manyway.errors import InvalidInput
from manyway.model.file.archive import load_model, save_model
from manyway.model.file.codec import build, flatten, read_records
from manyway.spec import AnyCodeDecoder, OneVsRestDecoder, PairDecoder
from manyway.tables.table import Table
from tests.training.jobs import STRATEGIES, blobs, fit, predict, table_of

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
    plain = ["kind", (1, [2.5, None]), ("ndarray", True), 2**70]
    matrix = sparse.csr_array(np.eye(3, dtype=np.float32))
    rebuilt_plain, rebuilt_matrix = build(read_records(*flatten([plain, matrix], [])), [])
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
    with pytest.raises(InvalidInput, match="does not hold numbers"):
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


KERNEL = {"type": "one_vs_one", "learner": "kernel_svm", "decoder": "hastie"}
MIXED = COLUMNS | {
    "day": [None, *(f"2024-03-{day:02} 10:00" for day in range(1, 30))] * 5,
    "note": [f"the word number {row % 7} of {row % 4}" for row in range(150)],
}
TYPES = {"types": {"note": "text", "day": "date"}}


def checked(model, folder):
    with (folder / "checked").open("wb") as file:
        save_model(model, file)
    return load_model(folder / "checked", checked=True)


def changed(whole, place, change):
    """A copy with the part at a dotted path changed."""
    if not place:
        return change(whole)
    step, _, rest = place.partition(".")
    if step.isdigit():
        return tuple(
            changed(part, rest, change) if at == int(step) else part for at, part in enumerate(whole)
        )
    return replace(whole, **{step: changed(getattr(whole, step), rest, change)})


@pytest.fixture(scope="module")
def mixed():
    return fit(table_of(MATRIX, LABELS, **MIXED), strategy=KERNEL, preprocess=TYPES)


@pytest.fixture(scope="module")
def private():
    model = fit(table_of(MATRIX, LABELS, who=[0, 1] * 75), privacy={"private": "who", "filter": "network"})
    cells = Cells(LinearMachines(np.eye(2), np.zeros(2)), np.ones((2, 1)), np.ones((4, 2)))
    return changed(model, "scorer.view.filter.cells", lambda own: own or cells)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "strategy",
    [
        *STRATEGIES,
        *({"type": "ecoc", "decoder": name} for name in get_args(AnyCodeDecoder)),
        *({"type": "one_vs_one", "decoder": name} for name in get_args(PairDecoder)),
        *({"type": "one_vs_rest", "decoder": name} for name in get_args(OneVsRestDecoder)),
    ],
)
def test_every_strategy_passes_the_check(strategy, n_classes, tmp_path):
    model = fit(table_of(*blobs(n_classes=n_classes), **COLUMNS), strategy=strategy)
    assert checked(model, tmp_path).parameters() == model.parameters()


@pytest.mark.parametrize("scale", ["auto", "global", "unit_norm", "none"])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_every_matrix_passes_the_check(container, scale, tmp_path):
    counts = np.random.default_rng(0).poisson(0.08, (150, 60))
    table = Table({"X": container(counts), "y": pa.chunked_array([LABELS])})
    model = fit(table, target="y", strategy=STRATEGIES[-2], preprocess={"scale": scale}, validation="none")
    assert checked(model, tmp_path).parameters() == model.parameters()


def test_text_dates_and_filters_pass_the_check(mixed, private, tmp_path):
    assert mixed.schema.texts and mixed.schema.dates
    for model in (mixed, private):
        assert checked(model, tmp_path).parameters() == model.parameters()


def array_places(part, place=""):
    if isinstance(part, np.ndarray | sparse.csr_array):
        yield place[1:], part
    elif isinstance(part, tuple) and part and not isinstance(part[0], str):
        for at, item in enumerate(part):
            yield from array_places(item, f"{place}.{at}")
    for name in getattr(part, "__dataclass_fields__", ()):
        yield from array_places(getattr(part, name), f"{place}.{name}")


@pytest.mark.parametrize(
    "damage",
    [
        lambda array: array[:-1] if array.ndim == 1 else array[:, :-1],
        lambda array: array[:0],
        lambda array: array * np.nan,
        lambda array: array.astype(np.complex64),
        lambda array: "text",
    ],
    ids=["shorter", "empty", "nan", "complex", "text"],
)
def test_damage_to_any_array_is_refused(model, mixed, private, damage, tmp_path):
    for whole in (model, mixed, private):
        places = [place for place, array in array_places(whole.scorer, ".scorer") if array.size]
        assert len(places) > 6
        for place in places:
            with pytest.raises(InvalidInput, match="not a whole"):
                checked(changed(whole, place, damage), tmp_path)


def with_entry(name, position, value):
    def change(matrix):
        matrix = matrix.copy()
        getattr(matrix, name)[position] = value
        return matrix

    return change


@pytest.mark.parametrize(
    ("place", "change", "fault"),
    [
        ("classes", lambda _: [0, 0, 1], "classes"),
        ("classes", lambda _: [0, 1], "codebook"),
        ("classes", lambda _: list(range(5000)), "report's classes"),
        ("classes", lambda _: [0, 1, "2"], "type of `classes`"),
        ("training_hashes", lambda hashes: hashes[:0], "row hashes"),
        ("schema.inputs.0.width", lambda _: 10**9, "columns"),
        ("schema.categories.0.levels", lambda levels: (*levels, "more"), "categories"),
        ("calibrator.curve.leads", lambda leads: leads[::-1], "calibrator"),
        ("calibrator.cutoffs.ranks", lambda ranks: ranks[:-1], "calibrator"),
        ("scorer.view.preprocessor.dtype", lambda _: "U99999999", "type of the features"),
        ("scorer.view.preprocessor.encoders.0.indicated", lambda places: places + 99, "gap features"),
        ("scorer.view.preprocessor.encoders.1.one_hots.0.slots", lambda slots: slots + 99, "categories"),
        ("scorer.view.preprocessor.encoders.0.scalers.0.scales", lambda scales: scales * 0, "scaler"),
        ("scorer.machines.kernel.degree", lambda _: 10**12, "kernel"),
        ("scorer.machines.kernel.gamma", lambda _: np.inf, "gamma"),
        ("scorer.machines.centre", lambda centre: centre.astype(">f8"), "centre"),
        ("scorer.machines.coefficients", lambda matrix: matrix.astype(np.int8), "coefficients"),
        ("scorer.machines.coefficients", with_entry("indices", 0, 3), "indices"),
        ("scorer.machines.coefficients", with_entry("indptr", -1, 0), "indices"),
        (
            "scorer.machines.support",
            lambda rows: with_entry("indices", 0, -1)(sparse.csr_array(rows)),
            "indices",
        ),
        ("scorer.decoder.codebook", np.abs, "codebook"),
        ("scorer.decoder.name", lambda _: "unheard_of", "unheard_of"),
        ("scorer.decoder.platt", lambda _: None, "decoder"),
    ],
)
def test_parts_that_do_not_fit_are_refused_by_name(mixed, place, change, fault, tmp_path):
    with pytest.raises(InvalidInput, match=fault) as refusal:
        checked(changed(mixed, place, change), tmp_path)
    assert refusal.value.code == "invalid_model_file"


def test_an_array_is_not_allocated_on_the_word_of_its_header(path):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    rewrite(path, "arrays/0.npy", lambda _: buffer.getvalue())
    with pytest.raises(InvalidInput, match="size that it declares"):
        load_model(path)


def test_a_member_larger_than_the_file_is_refused(path):
    content = bytearray(path.read_bytes())
    size_at = content.rindex(b"PK\x01\x02") + 24
    content[size_at : size_at + 4] = (2**31).to_bytes(4, "little")
    path.write_bytes(content)
    with pytest.raises(InvalidInput, match="larger than the file"):
        load_model(path)


def test_an_array_serves_only_once(path):
    rewrite(path, "model.json", lambda text: text.replace(b'"ndarray","value":1}', b'"ndarray","value":0}'))
    with pytest.raises(InvalidInput, match="not a whole"):
        load_model(path)
