"""What a kernel's forward pass records of each cell: the share of the first of two alternatives."""

STARTS = 0  # M starts here, or goes on from the diagonal
OPENS_X = 1  # X opens, or extends
OPENS_Y = 2  # Y opens, or extends
IS_M = 3  # M, or X
IS_NOT_Y = 4  # M or X, or Y
ENDED = 5  # of the cells that this lane has seen, the alignment ends at an earlier one, or here
SHARES = 6
