"""Boosted trees: with a softmax loss, or for any codebook."""
