"""Where compiled code is kept on disk.

Numba notices a change only in a function's own file, not in those of the functions that it calls.
So the code goes into a folder named after all that decides it, and any change starts an empty folder.
"""

import hashlib
import inspect
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import llvmlite
import numba
import numpy as np
import scipy
from numba.core import caching
from numba.misc.appdirs import user_cache_dir

_ENGINE = Path(__file__).parents[1]
_NUMBA_SETTINGS = ("OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
# More than one, since several installs may share a place, and an upgrade may be taken back.
_FOLDERS_KEPT = 3


def keep_on_disk(dispatcher: Any) -> None:
    """In place of Numba's `cache=True`. With nowhere to write, each process compiles for itself."""
    if _folder() and not numba.config.DISABLE_JIT:
        dispatcher._cache = _Cache(dispatcher.py_func)


@cache
def _folder() -> Path | None:
    name = f"manyway-{_fingerprint()}"
    for place in _places():
        with suppress(OSError):
            folder = place / name
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()  # Proves it writable.
            _remove_unused(folder)
            return folder
    return None


def _fingerprint() -> str:
    """The processor is left out, because Numba tells processors apart within a folder."""
    sources = {file.relative_to(_ENGINE).as_posix(): _digest(file) for file in _ENGINE.rglob("[!.]*.py")}
    versions = [sys.implementation.cache_tag, *(each.__version__ for each in (numba, llvmlite, np, scipy))]
    settings = [getattr(numba.config, name, None) for name in _NUMBA_SETTINGS]
    return hashlib.sha256(repr((sorted(sources.items()), versions, settings)).encode()).hexdigest()[:16]


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _places() -> Iterator[Path]:
    """Best first. The command line sets the spare one to a folder in the data folder."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR).absolute()
    yield _ENGINE / "__pycache__"
    if (personal := Path(user_cache_dir("manyway"))).is_absolute():  # Without a home, "~" stays as it is.
        yield personal
    if spare := os.environ.get("MANYWAY_SPARE_CACHE_DIR"):
        yield Path(spare)


def _remove_unused(in_use: Path) -> None:
    with suppress(OSError):  # Another process may be at it too.
        os.utime(in_use)
        others = set(in_use.parent.glob("manyway-" + "[0-9a-f]" * 16)) - {in_use}
        for folder in sorted(others, key=os.path.getmtime, reverse=True)[_FOLDERS_KEPT - 1 :]:
            shutil.rmtree(folder, ignore_errors=True)


class _Locator(caching._CacheLocator):
    """Tells Numba where one function's code is kept."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._py_file = function, inspect.getfile(function)

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str) -> Self:
        return cls(function)

    def get_cache_path(self) -> str:
        return str(_folder())

    def get_source_stamp(self) -> str:
        """Catches a file that was replaced between the fingerprint and its import."""
        return _digest(Path(self._py_file))

    def get_disambiguator(self) -> str:
        return f"{self._function.__module__}-{self._function.__code__.co_firstlineno}"


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _Storage

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # A full disk is no reason to fail a fit.
            super().save_overload(signature, code)
