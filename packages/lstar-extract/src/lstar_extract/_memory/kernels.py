"""The loops over symbols. `steps` is [phase, symbol, counter]; the phase turns at `marker`."""

import math

import numpy as np
from numpy.typing import NDArray

from .._base.codes import Ints
from .._base.compiling import compiled

Flat = NDArray[np.uint32]

CELLS = 24


@compiled
def trace(
    steps: Ints, marker: int, stack: bool, flat: Flat, bounds: Ints
) -> tuple[Flat, Ints, Ints, Ints]:
    """Return each symbol tagged with the view before it, and each word's view, depth and levels."""
    count, (_, width, counters) = len(bounds) - 1, steps.shape
    tags, cells = np.empty(len(flat), np.uint32), np.zeros(len(flat) + 1, np.intp)
    views, depths = np.empty(count, np.intp), np.zeros(count, np.intp)
    levels = np.zeros((count, counters), np.intp)
    for word in range(count):
        phase, view = 0, 0 if stack else 3**counters // 2
        for place in range(bounds[word], bounds[word + 1]):
            symbol = np.intp(flat[place])
            tags[place] = view * width + symbol
            if stack:
                height = max(levels[word, 0] + steps[phase, symbol, 0], 0)
                if height > levels[word, 0]:
                    cells[height] = symbol + 1
                levels[word, 0], depths[word] = height, max(depths[word], height)
                phase |= symbol == marker
                view = phase * (width + 1) + cells[height]
            else:
                view = 0
                for counter in range(counters):
                    level = levels[word, counter] + steps[0, symbol, counter]
                    levels[word, counter], depths[word] = level, max(depths[word], abs(level))
                    view = 3 * view + 1 + (level > 0) - (level < 0)
        views[word] = view
    return tags, views, depths, levels


@compiled
def cells_of(steps: Ints, marker: int, flat: Flat, bounds: Ints) -> NDArray[np.uint8]:
    """Class words by one counter, [phase, symbol]: its last sign, its excursions and the phase."""
    cells = np.empty(len(bounds) - 1, np.uint8)
    for word in range(len(cells)):
        phase = level = low = high = 0
        for place in range(bounds[word], bounds[word + 1]):
            level += steps[phase, flat[place]]
            low, high = min(low, level), max(high, level)
            phase |= flat[place] == marker
        cells[word] = 8 * (1 + (level > 0) - (level < 0)) + 4 * phase + 2 * (high > 0) + (low < 0)
    return cells


@compiled
def information(
    known: Ints, cells: NDArray[np.uint8], labels: Ints, prior: NDArray[np.float64]
) -> float:
    """Return the bits of the labels that two classings save together.

    A class counts only if it repays its own shares, so idle ones cannot hide a small clean one.
    """
    counts = np.zeros(((known.max() + 1) * CELLS, len(prior)), np.int32)
    for word in range(len(labels)):
        counts[known[word] * CELLS + cells[word], labels[word]] += 1
    total = 0.0
    for row in range(len(counts)):
        size = saved = 0.0
        for label in range(len(prior)):
            size += counts[row, label]
        for label in range(len(prior)):
            if counts[row, label]:
                saved += counts[row, label] * math.log2(counts[row, label] / size / prior[label])
        if size:
            total += max(saved - 3 - (len(prior) - 1) * math.log2(size) / 2, 0)
    return total
