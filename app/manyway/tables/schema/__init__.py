"""What a table's columns mean: their types, and their cells parsed as those types."""
