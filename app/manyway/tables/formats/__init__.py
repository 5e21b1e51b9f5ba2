"""One reader for each file format: bytes and options in, a table out."""
