"""The model file: JSON and plain arrays, never pickle."""
