"""The Python client. It speaks HTTP only, and loads none of the server."""

from manyway.client.client import Client

__all__ = ["Client"]
