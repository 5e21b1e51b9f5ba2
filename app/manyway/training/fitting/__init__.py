"""Fitting one method, on a fold or on all rows."""
