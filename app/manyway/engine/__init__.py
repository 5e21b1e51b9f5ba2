"""Arrays in, arrays out: losses, solvers, encoders and decoders.

A *machine* is one binary classifier, a row of a codebook, and its *members* are the rows of data that it
is trained on. A row's *cost* is C × its weight. *Width* is the number of columns once the intercept's column
and padding are added. A constant marked *empirical* follows from no paper or hardware fact: measure the
benchmark's fits before and after changing it.
"""
