"""Fitting a machine to a prefix tree at every size, by policy iteration on its transitions.

One pass over the tree gives, for every transition and every state, the distance that would follow
if the transition led there and the rest of the machine stayed as it is. Rerouting and removing
states both read their moves from that table. Each move is then checked on the true loss.
"""

from collections.abc import Callable, Iterable

import numpy as np

from .._base.codes import Ints
from .._base.protocols import Rows
from . import kernels
from .prefix_tree import Machine, PrefixTree

# Far below a transition, the rest of the machine will have changed too.
_DISCOUNT = 0.7
_LEAST_GAIN = 0.002
_SHARES_TRIED = (1.0, 0.3, 0.05)


class LocalSearch:
    """Polishes, grows and shrinks machines. `tick` is called before each pass over the tree."""

    def __init__(self, tree: PrefixTree, tick: Callable[[], None]) -> None:
        self._tree, self._tick = tree, tick

    def polish(self, machine: Machine, passes: int) -> Machine:
        """Reroute transitions while that pays, in at most so many passes."""
        loss = self._tree.loss(machine)
        for _ in range(passes):
            costs, before = self._costs(machine), loss
            table = machine.table.ravel()
            best = costs.argmin(axis=1)
            gains = costs[np.arange(len(table)), table] - costs.min(axis=1)
            moves = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]
            # The gains hold for one move at a time, so all at once may do harm.
            for count in dict.fromkeys(int(np.ceil(s * len(moves))) for s in _SHARES_TRIED):
                rerouted = table.copy()
                rerouted[moves[:count]] = best[moves[:count]]
                candidate = self._tree.fitted(rerouted.reshape(machine.table.shape))
                if (lower := self._tree.loss(candidate)) < loss:
                    machine, loss = candidate, lower
                    break
            if loss >= before * (1 - _LEAST_GAIN):
                break
        return machine

    def grow(self, machine: Machine, count: int) -> Machine:
        """Give the transitions that fit their targets worst a copy of the target to themselves."""
        self._tick()
        tree, table = self._tree, machine.table
        edges = self._edges(machine)
        own, _ = tree.means(edges, table.size + 1)
        saved = tree.distances(machine) - kernels.distances(tree.rows, own, edges)
        gains = np.bincount(edges, tree.weights * saved, table.size + 1)
        order = np.argsort(-gains, kind="stable")
        order = order[gains[order] > 1e-9]
        # Transitions into one state often want the same new one, which polishing lets them share.
        targets = np.append(table.ravel(), 0)[order]
        firsts = np.zeros(len(order), bool)
        firsts[np.unique(targets, return_index=True)[1]] = True
        chosen = order[np.argsort(-gains[order] * np.where(firsts, 1, 0.3), kind="stable")[:count]]
        split = chosen[chosen < table.size]
        flat = table.ravel().copy()
        flat[split] = len(table) + np.arange(len(split))
        grown = flat.reshape(table.shape)
        grown = np.concatenate([grown, grown[table.ravel()[split]]])
        if len(split) < len(chosen):  # the empty prefix gets a start state to itself
            grown = np.concatenate([grown[:1], grown]) + 1
        return tree.fitted(grown)

    def shrink(self, machine: Machine, count: int) -> Machine:
        """Remove the states that are missed least, and lead their transitions to the next best."""
        costs = self._costs(machine, with_start=True)
        targets, places = np.append(machine.table.ravel(), 0), np.arange(len(costs))
        now, gone = costs[places, targets], np.zeros(len(machine), bool)
        costs[places, targets] = np.inf
        second = costs.argmin(axis=1)
        harm = costs[places, second] - now
        missed = np.bincount(targets, harm, len(machine))
        needed = np.zeros(len(machine), bool)
        for state in np.argsort(missed, kind="stable").tolist():
            if gone.sum() < count and not needed[state]:
                gone[state] = True
                # Each of two twins is cheap to lose, but not both.
                mine = np.flatnonzero(targets == state)
                needed[second[mine[np.argmax(now[mine] + harm[mine])]] if len(mine) else state] = 1
        costs[:, gone] = np.inf
        targets = np.where(gone[targets], costs.argmin(axis=1), targets)
        kept = np.flatnonzero(~gone)
        order = np.concatenate([targets[-1:], kept[kept != targets[-1]]])
        rerouted = Machine(targets[:-1].reshape(machine.table.shape), machine.rows)
        return self._tree.fitted(rerouted.keeping(order).table)

    def _edges(self, machine: Machine) -> Ints:
        """The transition by which each prefix is reached. The empty one gets the last number."""
        tree = self._tree
        edges: Ints = (
            tree.states(machine.table)[tree.parents] * machine.table.shape[1] + tree.symbols
        )
        edges[0] = machine.table.size
        return edges

    def _costs(self, machine: Machine, *, with_start: bool = False) -> Rows:
        self._tick()
        tree = self._tree
        costs = kernels.edge_costs(
            tree.rows,
            tree.weights,
            tree.depths,
            tree.symbols,
            self._edges(machine),
            np.ascontiguousarray(machine.rows.T, np.float32),
            np.ascontiguousarray(machine.table.T),
            np.float32(_DISCOUNT),
        )
        return costs[: None if with_start else -1].astype(np.float64)


_GROWTH = 0.2
_SHRINKING = 0.08
_PASSES = 4
_FINAL_PASSES = 12
# Shrinking a larger machine finds better ones than growing up to the size does.
_OVERSHOOT = 1.6
_PATIENCE = 4
_LEAST_PROGRESS = 0.01

Offer = Callable[[Machine], float]
"""Puts a machine before the frontier, and returns its mean distance on the validation words."""


def grow(search: LocalSearch, machine: Machine, most: int, offer: Offer) -> Machine:
    """Return the last machine of a series that ends past `most`, or where it stops improving."""
    best, stale = offer(machine), 0
    while len(machine) < _OVERSHOOT * most and stale < _PATIENCE:
        machine = search.polish(search.grow(machine, 1 + int(_GROWTH * len(machine))), _PASSES)
        if (loss := offer(machine)) < best * (1 - _LEAST_PROGRESS):
            best, stale = loss, 0
        else:
            stale += 1
    return machine


def shrink(
    search: LocalSearch, machine: Machine, most: int, offer: Offer, rivals: Iterable[Machine]
) -> None:
    """Offer ever smaller machines. Where a rival of about the size is better, go on from that."""
    waiting = sorted(rivals, key=len)
    while len(machine) > 1:
        size = len(machine) - 1 - int(_SHRINKING * len(machine))
        size = most if size < most < len(machine) else size
        passes = _FINAL_PASSES if size == most else _PASSES
        machine = search.polish(search.shrink(machine, len(machine) - size), passes)
        loss = offer(machine)
        while waiting and len(waiting[-1]) >= len(machine):
            if (other := offer(rival := waiting.pop())) < loss:
                machine, loss = rival, other
