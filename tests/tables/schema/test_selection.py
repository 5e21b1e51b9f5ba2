import numpy as np
import pytest

from manyway.errors import InvalidInput
from manyway.spec import Preprocess
from manyway.tables.rows import table_from_rows
from manyway.tables.schema.selection import infer_schema

ROWS = range(60)
SHUFFLED = np.random.default_rng(0).permutation(60).tolist()


def schema_of(name, cells, **preprocess):
    rows = [{name: cell, "size": row * 0.37} for row, cell in enumerate(cells)]
    return infer_schema(table_from_rows(rows, None), [], Preprocess(**preprocess))


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("n", [row + 1 for row in ROWS], "like an id"),
        ("n", SHUFFLED, "like an id"),
        ("customerId", [row * 7919 for row in SHUFFLED], "like an id"),
        ("order_id", [row // 2 * 13 for row in ROWS], "like an id"),
        ("ticket", [f"T{row:04}" for row in SHUFFLED], "like an id"),
        ("rate", [14.62] * 60, "constant"),
        ("country", ["Peru"] * 60, "constant"),
        ("note", [None] * 60, "empty"),
    ],
)
def test_a_useless_column_is_left_out_unless_it_is_given_a_type(name, cells, reason):
    [warning] = schema_of(name, cells).warnings
    assert f"'{name}' is left out" in warning
    assert reason in warning
    assert (
        schema_of(name, cells, types={name: "category"}).describe(dict.fromkeys([name, "size"], ""))[0].used
    )


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("mass", [row * row + 7 for row in ROWS], "number"),
        ("signal", [row * 1e-12 for row in SHUFFLED], "number"),
        ("humid", [row * 1.3 for row in SHUFFLED], "number"),
        ("shop_id", [row % 4 for row in ROWS], "number"),
        ("flag", ["yes", None] * 30, "category"),
        ("version", [f"1.{row % 3}.1{row % 2}" for row in ROWS], "category"),
        ("day", [f"2024-{row % 12 + 1:02}-{row // 12 + 1:02}" for row in ROWS], "date"),
        ("message", [f"my card was charged {row} times" for row in ROWS], "text"),
    ],
)
def test_a_useful_column_is_kept_as_its_type(name, cells, kind):
    use = schema_of(name, cells).describe(dict.fromkeys([name, "size"], ""))[0]
    assert (use.used, use.type) == (True, kind)


def test_a_table_with_nothing_left_is_refused_with_the_reasons():
    with pytest.raises(InvalidInput, match="'rate': it is constant"):
        schema_of("rate", [1] * 60, ignore=["size"])


def test_long_phrases_picked_from_a_list_are_a_category():
    cells = [f"driver was seated in the row number {'x' * (row % 30)}" for row in range(1800)]
    assert schema_of("seat", cells).inputs[0].type == "category"
