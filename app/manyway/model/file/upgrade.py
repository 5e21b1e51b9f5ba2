"""Bringing the document of an older model file up to today's version, before any object is built from it.

Each step spells out the values that its version took for granted. It must never read them from today's code.
"""

from collections.abc import Callable

from manyway.model.file.codec import Record


def upgrade(model: Record, version: int) -> None:
    for step in _STEPS[version - 1 :]:
        step(model)


def _from_version_1(model: Record) -> None:
    _store_reading_rules(model["schema"])
    model["scorer"] = _as_pipeline(model.pop("classifier"))
    model["spec"]["preprocess"]["text"] = "tfidf"
    for entry in model["report"]["per_class"]:
        entry["calibration_error"] = None
    if audit := model["report"]["privacy"]:
        audit["stored"] = None


def _store_reading_rules(schema: Record) -> None:
    missing = ("", "#n/a", "<na>", "?", "\\n", "n/a", "na", "nan", "null")
    no_number = ("none", "-", "--", "–", "—", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
    schema["notation"] = Record(
        "Notation",
        decimal=".",
        declared_missing=(),
        missing=missing,
        no_number=(*missing, *no_number),
        first_short_year=1969,
    )
    for column in schema["numbers"]:
        if column.kind == "NumberColumn":
            column.update(units=(), decimal=None, words=(), odd_values=())
    for column in schema["categories"]:
        column["matches_loosely"] = False
    for column in schema["dates"]:
        column.update(unit=None, odd_cells=())
    for column in schema["texts"]:
        column["tokenizer"] = Record(
            "Tokenizer",
            piece_sizes=(2, 3, 4, 5),
            longest_word=200,
            lone_scripts=("CJK", "HIRAGANA", "KATAKANA"),
            lone_categories=("So", "Sc"),
            lone_characters="?!",
        )


def _as_pipeline(classifier: Record) -> Record:
    """Version 1 had a field for each type of column, where version 2 has a list of encoders."""
    preprocessor = classifier["preprocessor"]
    numbers = {key: preprocessor.pop(key) for key in ("scalers", "indicated", "gap_shares")}
    for scaler in numbers["scalers"]:
        scaler["compressor"] = None
    names, one_hots = preprocessor.pop("number_names"), preprocessor.pop("one_hots")
    preprocessor["encoders"] = (
        *([Record("ScaledNumbers", names=names, **numbers)] if names else []),
        *([Record("OneHots", one_hots=one_hots)] if one_hots else []),
        *preprocessor.pop("dates"),
        *preprocessor.pop("texts"),
    )
    view = Record("View", preprocessor=preprocessor, filter=classifier["filter"])
    return Record("Pipeline", view=view, machines=classifier["machines"], decoder=classifier["decoder"])


_STEPS: list[Callable[[Record], None]] = [_from_version_1]
FORMAT_VERSION = len(_STEPS) + 1
