"""Bringing the document of an older model file up to today's version, before any object is built from it.

Each step spells out the values that its version took for granted. It must never read them from today's code.
"""

from collections.abc import Callable

from manyway.model.file.codec import Record


def upgrade(model: Record, version: int) -> None:
    for step in _STEPS[version - 1 :]:
        step(model)


def _from_version_1(model: Record) -> None:
    """Version 2 stores how cells are spelled and how text is cut, and reports more."""
    missing = ("", "#n/a", "<na>", "?", "\\n", "n/a", "na", "nan", "null")
    no_number = ("none", "-", "--", "–", "—", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
    model["schema"]["notation"] = Record(
        "Notation",
        decimal=".",
        declared_missing=(),
        missing=missing,
        no_number=(*missing, *no_number),
        first_short_year=1969,
    )
    for column in model["schema"]["texts"]:
        column["tokenizer"] = Record(
            "Tokenizer",
            piece_sizes=(2, 3, 4, 5),
            longest_word=200,
            lone_scripts=("CJK", "HIRAGANA", "KATAKANA"),
            lone_categories=("So", "Sc"),
            lone_characters="?!",
        )
    for entry in model["report"]["per_class"]:
        entry["calibration_error"] = None
    if audit := model["report"]["privacy"]:
        audit["stored"] = None


_STEPS: list[Callable[[Record], None]] = [_from_version_1]
FORMAT_VERSION = len(_STEPS) + 1
