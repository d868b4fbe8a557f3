"""State equivalence in O(kn log n): Moore's rounds on arrays, finished by Hopcroft's algorithm.

A round of Moore's is a few sorts, and a typical automaton needs under ten. A chain needs one round
per state. So once rounds stop paying, a backward search splits the states by their distance from
the latest splits, which settles a chain or a cycle. Once that no longer doubles the blocks, the
partition so far goes to Hopcroft's algorithm.
"""

from collections import defaultdict

import numpy as np

from .._types import Ints
from .search import breadth_first, distances_to, incoming, renumber

_IDLE_ROUNDS = 8  # rounds that add under a quarter more blocks, before the search takes over


def minimal_table(table: Ints, codes: Ints, start: int, columns: list[int]) -> tuple[Ints, Ints]:
    """The minimal table, numbered breadth first along `columns`, and an old state for each row."""
    blocks = equivalence_classes(table, codes)
    members = np.empty(blocks.max() + 1, np.int64)
    members[blocks] = np.arange(len(table))
    quotient = blocks[table.take(members, axis=0)]
    order = breadth_first(quotient.take(columns, axis=1), int(blocks[start])).order
    return renumber(quotient, order), members[order]


def equivalence_classes(table: Ints, codes: Ints) -> Ints:
    """Block numbers from 0, equal for states that give the same output code on every word."""
    blocks, count = _ranks(codes.astype(np.int64), int(codes.max()) + 1)
    idle = 0
    while count < len(table):
        refined, more = _moore_round(table, blocks, count)
        if more in (count, len(table)):
            return refined
        if more < 1.25 * count and (idle := idle + 1) >= _IDLE_ROUNDS:
            latest = _smaller_pieces(blocks, refined, more)
            refined, more = _split_by_distance(table, refined, latest)
            if more < min(2 * count, len(table)):
                return _hopcroft(table, refined, _smaller_pieces(blocks, refined, more))
        blocks, count = refined, more
    return blocks


def _ranks(keys: Ints, end: int) -> tuple[Ints, int]:
    """Number the distinct keys, which are below `end`, from 0; also how many there are."""
    if end > 4 * len(keys):
        distinct, ranks = np.unique(keys, return_inverse=True)
        return ranks, len(distinct)
    present = np.zeros(end, np.bool_)
    present[keys] = True
    numbers = np.cumsum(present)
    return numbers[keys] - 1, int(numbers[-1])


def _moore_round(table: Ints, blocks: Ints, count: int) -> tuple[Ints, int]:
    """Split blocks by their states' successor blocks. A state that is alone costs nothing."""
    alone = (np.bincount(blocks) == 1)[blocks]
    shared = np.flatnonzero(~alone)
    keys, end = blocks[shared], count
    for successors in table.take(shared, axis=0).T:
        if end * count >= 2**63:
            keys, end = _ranks(keys, end)
        keys, end = keys * count + blocks[successors], end * count
    ranks, pieces = _ranks(keys, end)
    refined = np.cumsum(alone) + (pieces - 1)
    refined[shared] = ranks
    return refined, pieces + len(blocks) - len(shared)


def _split_by_distance(table: Ints, blocks: Ints, goals: list[int]) -> tuple[Ints, int]:
    """Equivalent states are equally far from the nearest state of the blocks `goals`."""
    distances = distances_to(table, np.flatnonzero(np.isin(blocks, goals))) + 1
    end = int(distances.max()) + 1
    return _ranks(blocks * end + distances, (int(blocks.max()) + 1) * end)


def _smaller_pieces(blocks: Ints, refined: Ints, count: int) -> list[int]:
    """Every piece but the largest of its parent: the partition is stable under the parents."""
    parents = np.empty(count, np.int64)
    parents[refined] = blocks
    order = np.lexsort((np.bincount(refined), parents))
    pieces: list[int] = order[:-1][np.diff(parents[order]) == 0].tolist()
    return pieces


def _hopcroft(table: Ints, blocks: Ints, pending: list[int]) -> Ints:
    """Refine `blocks` in place. Block b is `states[first[b]:end[b]]`."""
    width = table.shape[1]
    edges, bounds = (array.data for array in incoming(table))
    layout = np.argsort(blocks)
    states, place, block_of = layout.data, np.argsort(layout).data, blocks.data
    end = np.cumsum(np.bincount(blocks)).tolist()
    first = [0, *end[:-1]]
    while pending:
        splitter = pending.pop()
        entering: defaultdict[int, list[int]] = defaultdict(list)
        for target in states[first[splitter] : end[splitter]]:
            for edge in edges[bounds[target] : bounds[target + 1]]:
                entering[edge % width].append(edge // width)
        for sources in entering.values():
            cuts: dict[int, int] = {}
            for state in sources:
                block = block_of[state]
                cut = cuts.get(block, first[block])
                displaced, old = states[cut], place[state]
                states[old], place[displaced] = displaced, old
                states[cut], place[state] = state, cut
                cuts[block] = cut + 1
            for block, cut in cuts.items():
                low, high = first[block], end[block]
                if cut == high:
                    continue
                # The smaller half takes the new number, so it is always the one to queue.
                if cut - low <= high - cut:
                    first[block], high = cut, cut
                else:
                    end[block], low = cut, cut
                for state in states[low:high]:
                    block_of[state] = len(first)
                pending.append(len(first))
                first.append(low)
                end.append(high)
    return blocks
