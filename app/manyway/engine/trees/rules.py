"""How a tree is written down.

A value is first put into a bin: 0 for a gap, else 1 + the number of the column's edges below it. A tree is a
list of rules. Every row starts in leaf 0, and each rule in turn moves some rows on: those in its source leaf
whose bin is in its range. A split of a number is one rule; a split of a category is one for each run of
levels that it moves, all with the same source and target. The n-th split of a tree has leaf n as its target.
"""

N_BINS = MOST_LEAVES = 256  # each fits a byte
# The fields of a rule. It takes a bin b if (b − LOW) mod 256 ≤ SPAN, so a range can wrap round to the gaps.
SOURCE, TARGET, LOW, SPAN = range(4)
