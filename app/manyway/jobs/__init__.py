"""Runs queued training jobs in warm worker processes."""
