"""The nearest sparse step function to a curve, by dynamic programming."""

import numpy as np

from jelicit._core.arrays import Floats


def nearest_steps(values: Floats, widths: Floats, count: int) -> Floats:
    """The function with at most `count` disjoint steps, zero elsewhere, nearest in L2.

    Parameters
    ----------
    values, widths
        A function's value on each cell, and the cell's width. A cell of width 0 stays zero.

    Examples
    --------
    >>> nearest_steps(np.array([0.1, 2.0, 4.0, 0.2, -5.0]), np.ones(5), 2)
    array([ 0.,  3.,  3.,  0., -5.])
    """
    size = len(values)
    area, length = (np.append(0.0, np.cumsum(part)) for part in (values * widths, widths))
    # A step on cells [a, b) lowers the squared distance by its area² / length.
    gain = np.zeros((count + 1, size + 1))
    start = np.full((count + 1, size + 1), -1)
    first = 0
    for stop in range(1, size + 1):
        gain[:, stop] = gain[:, stop - 1]
        if widths[stop - 1] == 0:
            first = stop
            continue
        step = (area[stop] - area[first:stop]) ** 2 / (length[stop] - length[first:stop])
        options = gain[:-1, first:stop] + step
        better = 1 + np.flatnonzero(options.max(axis=1) > gain[1:, stop])
        gain[better, stop] = options[better - 1].max(axis=1)
        start[better, stop] = first + options[better - 1].argmax(axis=1)

    result, stop = np.zeros(size), size
    while stop and count:
        begin = start[count, stop]
        if begin < 0:
            stop -= 1
        else:
            result[begin:stop] = np.average(values[begin:stop], weights=widths[begin:stop])
            stop, count = begin, count - 1
    return result
