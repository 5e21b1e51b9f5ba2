"""Gradient-boosted trees, one tree for all machines with a vector in each leaf."""
