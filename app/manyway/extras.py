"""The optional parts of an install."""

from importlib.util import find_spec

from manyway.errors import ManywayError


class MissingExtra(ManywayError):
    status = 501


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise MissingExtra(
            "missing_extra", f"This needs the `{extra}` extra: pip install 'manyway[{extra}]'."
        )
