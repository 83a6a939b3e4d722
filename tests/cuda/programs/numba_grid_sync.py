import numpy as np
from numba import cuda


@cuda.jit
def mirror_rows(rows):
    column = cuda.grid(1)
    for row in range(1, len(rows)):
        rows[row, column] = rows[row - 1, 127 - column] + 1
        cuda.cg.this_grid().sync()


rows = np.zeros((4, 128), np.int32)
mirror_rows[2, 64](rows)
assert (rows[3] == 3).all()
