"""The figures and warnings of a report."""
