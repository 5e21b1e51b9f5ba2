"""Kernel support vector machines for any codebook."""
