"""What compiled loops stand on: Numba, vectors, BLAS, threads and the layout of rows."""
