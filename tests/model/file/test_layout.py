"""The model file is a contract of its own: code can change around it, but it cannot change unnoticed."""

import json
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from manyway.model.file.archive import load_model, save_model
from manyway.model.file.codec import build, flatten, read_records
from manyway.model.file.layout import PARTS
from manyway.model.file.upgrade import FORMAT_VERSION
from manyway.stored import Part
from manyway.tables.schema.words import Tokenizer
from tests.training.jobs import fit, table_from_rows


def stored_names():
    names = {part.kind: sorted(part.attributes) for part in PARTS}
    for part in PARTS:
        if not is_dataclass(part.cls):
            schema = part.cls.model_json_schema(mode="serialization")
            for name, each in {part.kind: schema, **schema["$defs"]}.items():
                names[f"{part.kind}.{name}"] = sorted(each["properties"])
    return {kind: " ".join(keys) for kind, keys in sorted(names.items()) if keys}


def test_the_stored_names_are_those_of_this_version():
    """If this fails and the version has been released, add an upgrade step and a listing for the next."""
    assert stored_names() == json.loads((Path(__file__).parent / f"format_{FORMAT_VERSION}.json").read_text())


@pytest.mark.parametrize("part", [part for part in PARTS if is_dataclass(part.cls)], ids=lambda p: p.kind)
def test_every_field_is_stored(part):
    assert sorted(part.attributes.values()) == sorted(field.name for field in fields(part.cls))


@dataclass
class Before:
    size: int


@dataclass
class After:
    length: int
    colour: str = "red"


def test_renaming_a_class_and_a_field_leaves_files_readable():
    records = read_records(*flatten(Before(3), [Part("Box", Before, "size")]))
    assert build(records, [Part("Box", After, "size=length")]) == After(3)


def test_a_default_never_fills_in_for_a_stored_value():
    records = read_records(*flatten(Before(3), [Part("Box", Before, "size")]))
    with pytest.raises(ValueError, match="fields of 'Box'"):
        build(records, [Part("Box", After, "size=length colour")])


def test_a_model_cuts_text_by_its_own_stored_rules(tmp_path):
    rows = [{"note": f"{word} and more {n}"} for n in range(20) for word in ("stolen card", "late refund")]
    model = fit(table_from_rows(rows, ["a", "b"] * 20), preprocess={"types": {"note": "text"}})
    column = replace(model.schema.texts[0], tokenizer=Tokenizer(piece_sizes=(3,)))
    changed = replace(model, schema=replace(model.schema, texts=(column,)))
    with (tmp_path / "model").open("wb") as file:
        save_model(changed, file)
    usual, own, loaded = (
        each.predict(each.schema.read_rows(rows[:1])).scores
        for each in (model, changed, load_model(tmp_path / "model", checked=True))
    )
    np.testing.assert_array_equal(loaded, own)
    assert not np.allclose(loaded, usual)
