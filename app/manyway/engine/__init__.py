"""Arrays in, arrays out: losses, solvers, encoders and decoders."""
