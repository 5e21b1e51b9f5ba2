"""The use cases that all interfaces share."""
