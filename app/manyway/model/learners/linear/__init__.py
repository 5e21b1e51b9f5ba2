"""Softmax regression, Crammer–Singer, and linear machines for any codebook."""
