"""The fitted whole: prediction, its report and its file."""
