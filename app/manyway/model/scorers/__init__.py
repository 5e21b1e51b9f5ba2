"""Typed columns in, class scores out."""
