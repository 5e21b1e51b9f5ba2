"""Manyway: multiclass classification as a service."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from manyway.client import Client
    from manyway.local import load

__all__ = ["Client", "load"]
__version__ = "0.1.0"

_HOMES = {"Client": "manyway.client", "load": "manyway.local"}


def __getattr__(name: str) -> Any:
    """On first use, so that the client does not load the engine, nor the server either of them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'manyway' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
