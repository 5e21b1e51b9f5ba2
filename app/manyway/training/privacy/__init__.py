"""A job's privacy filter and its audit."""
