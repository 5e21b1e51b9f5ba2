"""Binary linear machines, for any codebook."""
