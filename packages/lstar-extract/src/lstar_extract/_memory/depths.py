"""Words that fill a machine's memory to every depth, and the depth at which a model leaves it.

A deep word tests something only if all of the memory decides its label. So each comes from a pump
that takes the memory there and back. It has a twin with another label, one small edit away.
"""

import math
from collections.abc import Container
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from .._base.codes import Code, Ints
from .._base.sample import Sample
from .._course.fidelity import error_bits
from .._regular.variations import Pump, Variations, grouped, in_turn
from .machine import Machine

_EVERY_DEPTH = 32
_LEAST_DEEPEST, _PAST_THE_GIVEN = 128, 8
_MOST_SYMBOLS = 2000
_SEEDS, _PUMPS_TRIED, _PUMPS = 80, 60, 120
_EDITS_TRIED = 16
_LENGTHENINGS = (0, 0, 0, 0, 0, 0, 2, 3, 6, 12)
_WORDS_PER_LABEL = 16
_HOLDS = 0.9
_FALL_BITS, _FALLEN = 8, 0.05


def deep_words(
    machine: Machine,
    given: Sample,
    longest: int | None,
    vary: Variations,
    barred: Container[Code],
) -> list[Code]:
    """Return words that are balanced in the machine's labels at each depth, as is any head."""
    memory = machine.memory
    deepest = max(
        _LEAST_DEEPEST, int(_PAST_THE_GIVEN * np.median(memory.trace(given.codes).depths))
    )
    longest = min(_MOST_SYMBOLS if longest is None else longest, _MOST_SYMBOLS)
    repeats = np.unique(steps(np.arange(deepest))).tolist()
    pumps = _pumps(machine, given, vary)
    pumped = [pump.word(n) for n in repeats for pump in pumps if n <= pump.most(longest)]
    pumped = list(dict.fromkeys(compress(pumped, memory.trace(pumped).depths <= deepest)))
    vary.random.shuffle(pumped)
    alike = grouped(pumped, steps(memory.trace(pumped).depths).tolist())
    twins = _twins(machine, [code for some in alike for code in some[: 2 * _WORDS_PER_LABEL]], vary)
    codes = [code for pair in twins for code in pair if len(code) <= longest and code not in barred]
    codes = list(dict.fromkeys(codes))
    trace, groups = memory.trace(codes), []
    rows = zip(codes, machine.read(trace).tolist(), strict=True)
    for some in grouped(rows, steps(trace.depths).tolist()):
        by_label = grouped((code for code, _ in some), (label for _, label in some))
        most = min(_WORDS_PER_LABEL, *map(len, by_label)) * (len(by_label) > 1)
        groups.append(list(in_turn(words[:most] for words in by_label)))
    return list(in_turn(groups))


def steps(depths: Ints) -> Ints:
    """Round great depths up to steps that grow by an eighth."""
    grid = np.append(np.arange(_EVERY_DEPTH), np.round(_EVERY_DEPTH * 2 ** (np.arange(150) / 6)))
    return grid[np.searchsorted(grid, depths)].astype(np.intp)


def _twins(machine: Machine, codes: list[Code], vary: Variations) -> list[tuple[Code, Code]]:
    """Counting modulo a small number notices any single edit, so some twins have a longer run."""
    random, edits = vary.random, []
    for code in codes:
        for at in random.choices(range(len(code) + 1), k=_EDITS_TRIED):
            more = random.choice(_LENGTHENINGS)
            edits.append(
                code[:at] + code[at : at + 1] * more + code[at:] if more else vary.edit(code)
            )
    flips = machine.labels(edits).reshape(-1, _EDITS_TRIED) != machine.labels(codes)[:, None]
    own, theirs = (steps(machine.memory.trace(some).depths) for some in (codes, edits))
    flips &= theirs.reshape(flips.shape) == own[:, None]
    # A twin that the control alone can tell, as by the order of its symbols, tests no memory.
    for some in codes, edits:
        flips &= machine.blindfolded.labels(some).reshape(len(codes), -1 if codes else 1) > 0
    rows = np.flatnonzero(flips.any(axis=1)).tolist()
    return [(codes[row], edits[row * _EDITS_TRIED + int(flips[row].argmax())]) for row in rows]


def _pumps(machine: Machine, given: Sample, vary: Variations) -> list[Pump]:
    """Short seeds reach the small depths too, and have few ways to be pumped wrongly."""
    codes = sorted(filter(None, given.codes), key=lambda code: len(code) * vary.random.random())
    codes = [code for code, _ in _twins(machine, codes, vary)]
    seeds = list(in_turn(grouped(codes, machine.labels(codes).tolist())))[:_SEEDS]
    drawn = (vary.pump(code) for _ in range(_PUMPS_TRIED) for code in seeds)
    pumps = list(dict.fromkeys([*map(Pump.of_runs, seeds[:8]), *drawn]))
    once, often = (machine.memory.trace([pump.word(n) for pump in pumps]) for n in (1, 24))
    back = (once.levels == often.levels).all(axis=1) & (machine.read(once) == machine.read(often))
    return list(compress(pumps, back & (often.depths > once.depths + 4)))[:_PUMPS]


def holds_to(depths: Ints, wrong: NDArray[np.bool_]) -> int:
    """Return the last depth before the errors clearly rise, or 0 if they begin high."""
    # Only whole steps are balanced in the labels. One easy word must not vouch for its depth.
    levels = steps(depths)
    limit = int(levels.max(initial=0))
    while True:
        inside, cut, best = levels <= limit, limit, float(_FALL_BITS)
        for level in np.unique(levels[inside])[:-1].tolist():
            early, late = wrong[levels <= level], wrong[inside & (levels > level)]
            saved = _bits(wrong[inside]) - _bits(early) - _bits(late)
            if saved > best and late.mean() > max(early.mean(), _FALLEN):
                cut, best = level, saved
        if cut == limit:
            return int(depths[inside].max()) if limit and 1 - wrong[inside].mean() >= _HOLDS else 0
        limit = cut


def _bits(wrong: NDArray[np.bool_]) -> float:
    return error_bits(len(wrong), int(wrong.sum()), 2) + math.log2(len(wrong) + 1) / 2
