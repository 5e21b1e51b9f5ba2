"""The shapes of ids and model names."""

import re
import secrets
from typing import Literal

from manyway.errors import InvalidInput

_ID = re.compile(r"(ds|job|mdl)_[0-9a-f]{20}")
_NAME = re.compile(r"(?!(ds|job|mdl)_)[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_ALIAS = re.compile(r"[A-Za-z][A-Za-z0-9._-]{0,99}")


def new_id(kind: Literal["ds", "job", "mdl"]) -> str:
    return f"{kind}_{secrets.token_hex(10)}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def is_alias(text: str) -> bool:
    return _ALIAS.fullmatch(text) is not None


def check_alias(alias: str) -> None:
    if not is_alias(alias):
        raise InvalidInput(
            "invalid_alias",
            "An alias is 1 to 100 ASCII letters, digits, dots, dashes or underscores, "
            "and starts with a letter.",
        )


def check_name(name: str) -> None:
    if not is_name(name):
        raise InvalidInput(
            "invalid_name",
            "name must be 1 to 100 ASCII letters, digits, dots, dashes or underscores, start with a letter "
            "or digit, and not start like an id (ds_, job_, mdl_).",
        )
