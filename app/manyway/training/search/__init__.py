"""Choosing among candidate methods by their scores on shared splits."""
