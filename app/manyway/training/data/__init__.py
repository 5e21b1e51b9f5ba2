"""The labelled rows of a job, and their weights."""
