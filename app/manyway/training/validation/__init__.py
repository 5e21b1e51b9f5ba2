"""Splits of the training rows, and what is learned from the rows that they hold out."""
