"""The 15 tasks of "Neural Networks and the Chomsky Hierarchy" (Delétang et al. 2023)."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfa_core import MooreMachine
from icl_data._formal.dataset import Integers, moved_left
from icl_data._formal.task import BITS, END, Batch, FormalTask, Rng, explored
from icl_data._tracking.machines import tracking_machine

_DIGITS = tuple("01234")
_EXPRESSION = (*_DIGITS, *"+-*()")
_EQUATION = (*_DIGITS, *"+-x()=")
_PLUS, _MINUS, _UNKNOWN, _OPEN, _CLOSE, _EQUALS = range(5, 11)
_MOVES = ("left", "stay", "right")
_EVEN = ("even", "odd")
_ENDED = (*BITS, END)


def _parity(rng: Rng, count: int, length: int) -> Batch:
    bits = rng.integers(2, size=(count, length))
    return bits, bits.sum(axis=1, keepdims=True) % 2


def _parity_machine() -> MooreMachine:
    return MooreMachine(BITS, [[0, 1], [1, 0]], _EVEN)


def _even_pairs(rng: Rng, count: int, length: int) -> Batch:
    bits = rng.integers(2, size=(count, length))
    return bits, bits[:, :1] ^ bits[:, -1:]


def _even_pairs_machine() -> MooreMachine:
    """A state is the first bit and the last."""
    return explored(BITS, "", lambda s, bit: (s or bit)[0] + bit, lambda s: _EVEN[s[:1] != s[1:]])


def _cycle(rng: Rng, count: int, length: int) -> Batch:
    moves = rng.integers(3, size=(count, length))
    return moves, (moves - 1).sum(axis=1, keepdims=True) % 5


def _cycle_machine() -> MooreMachine:
    return explored(_MOVES, 0, lambda place, move: (place + _MOVES.index(move) - 1) % 5, str)


def _arithmetic(rng: Rng, count: int, length: int) -> Batch:
    text = rng.integers(5, size=(count, length))
    text[:, 1::2] = _PLUS + rng.integers(3, size=(count, length // 2))
    machine = _arithmetic_machine()
    states = np.full(count, machine.start)
    for column in text.T:
        states = machine.transitions[states, column]
    return text, np.array([int(str(label or 0)) for label in machine.labels])[states, None]


@cache
def _arithmetic_machine() -> MooreMachine:
    return tracking_machine("arithmetic-5")


def _stack(rng: Rng, count: int, length: int) -> Batch:
    """The symbols are the bits 0 and 1, a push of each, and the pop."""
    acting = np.arange(length) >= rng.integers(1, max(length, 2), size=(count, 1))
    text = np.where(acting, 2, 0) + rng.integers(np.where(acting, 3, 2))
    height = np.where(text == 4, -1, 1).cumsum(axis=1)[:, ::-1]
    # A pushed bit stays if the stack is never lower afterwards.
    stays = (height == np.minimum.accumulate(height, axis=1)) & (text[:, ::-1] != 4)
    return text, _ended(moved_left(text[:, ::-1] % 2, stays))


def _ended(answers: Integers) -> Integers:
    """Where the input's length does not tell the answer's, the answer closes with END."""
    answers = np.pad(answers, ((0, 0), (0, 1)), constant_values=-1)
    answers[np.arange(len(answers)), (answers >= 0).sum(axis=1)] = _ENDED.index(END)
    return answers


def _expressions(rng: Rng, text: Integers, starts: Integers, sizes: Integers, ops: int) -> Integers:
    """Write an expression into each span of a flat text, a level at a time. Returns the values."""
    values, long = rng.integers(5, size=len(sizes)), sizes > 4
    enclosed, negated = sizes > 2, (sizes == 2) | (sizes == 4)
    text[starts[enclosed]], text[(starts + sizes - 1)[enclosed]] = _OPEN, _CLOSE
    text[(starts + enclosed)[negated]] = _MINUS
    text[(starts + enclosed + negated)[~long]] = values[~long]
    values[negated] *= -1
    if long.any():
        starts, sizes = starts[long], sizes[long]
        left, op = rng.integers(1, sizes - 3), rng.integers(ops, size=len(sizes))
        text[starts + 1 + left] = _PLUS + op
        spans = np.append(starts + 1, starts + 2 + left), np.append(left, sizes - 3 - left)
        a, b = _expressions(rng, text, *spans, ops).reshape(2, -1)
        values[long] = np.choose(op, (a + b, a - b, a * b))
    return values % 5


def _brackets(rng: Rng, count: int, length: int, ops: int = 3) -> Batch:
    text = np.empty(count * length, np.int64)
    values = _expressions(rng, text, np.arange(count) * length, np.full(count, length), ops)
    return text.reshape(count, length), values[:, None]


def _equation(rng: Rng, count: int, length: int) -> Batch:
    text, values = _brackets(rng, count, length - 2, ops=2)
    hidden = _hide(text, (rng.random(text.shape) + (text < 5)).argmax(axis=1), _UNKNOWN)
    return np.hstack([text, np.full_like(values, _EQUALS), values]), hidden


def _hide(text: Integers, columns: Integers, mark: int) -> Integers:
    """Put the mark into one column of each row. Returns what stood there, as [N, 1]."""
    hidden = np.take_along_axis(text, columns[:, None], axis=1)
    np.put_along_axis(text, columns[:, None], mark, axis=1)
    return hidden


def _missing_duplicate(rng: Rng, count: int, length: int) -> Batch:
    text = np.tile(rng.integers(2, size=(count, length // 2)), 2)
    return text, _hide(text, rng.integers(length, size=count), 2)


def _rewriting(change: Callable[[Integers], Integers], symbols: int = 2) -> Callable[..., Batch]:
    def draw(rng: Rng, count: int, length: int) -> Batch:
        words = rng.integers(symbols, size=(count, length))
        return words, change(words)

    return draw


def _binary(operator: np.ufunc, rng: Rng, count: int, length: int) -> Batch:
    text = rng.integers(2, size=(count, length))
    sizes = rng.integers(1, length - 1, size=count)
    both, shifts = _numbers(text), sizes.astype(object)
    results = operator(both % (1 << shifts), both >> (shifts + 1))
    _hide(text, sizes, 2)
    bits = _bits(results, length)
    significant = np.maximum.accumulate(bits[:, ::-1], axis=1)[:, ::-1] > 0
    return text, _ended(moved_left(bits, significant | (np.arange(length) == 0)))


def _root(bits: Integers) -> Integers:
    roots = np.frompyfunc(math.isqrt, 1, 1)(_numbers(bits[:, ::-1]))
    return _bits(roots, (bits.shape[1] + 1) // 2)[:, ::-1]


def _numbers(bits: Integers) -> NDArray[Any]:
    """Rows of bits, lowest first, as Python's integers, which do not overflow."""
    rows = np.packbits(bits, axis=1, bitorder="little")
    return np.array([int.from_bytes(row.tobytes(), "little") for row in rows], object)


def _bits(numbers: NDArray[Any], width: int) -> Integers:
    packed = b"".join(number.to_bytes(width // 8 + 1, "little") for number in numbers)
    rows = np.frombuffer(packed, np.uint8).reshape(len(numbers), -1)
    return np.unpackbits(rows, axis=1, count=width, bitorder="little").astype(np.int64)


def _equal_buckets(data: Any) -> Any:
    """It knows only the length, and yet is nearly right on long words."""
    return (5 * (np.arange(data.targets.shape[1]) + 0.5) // data.input_lengths[:, None]).astype(int)


_regular = partial(FormalTask, classes=_EVEN)
_modular = partial(FormalTask, classes=_DIGITS)
_ending = partial(FormalTask, classes=_ENDED, choices=2)

REGULAR = (
    _regular("final-parity", _parity, build_machine=_parity_machine),
    _regular("even-pairs", _even_pairs, build_machine=_even_pairs_machine),
    _modular(
        "final-arithmetic", _arithmetic, _EXPRESSION[:8], step=2, build_machine=_arithmetic_machine
    ),
    _modular("cycle-navigation", _cycle, _MOVES, build_machine=_cycle_machine),
)
STACK = (
    _ending("stack-manipulation", _stack, (*BITS, "push-0", "push-1", "pop")),
    FormalTask("reverse", _rewriting(lambda w: w[:, ::-1])),
    _modular("arithmetic-brackets", _brackets, _EXPRESSION),
    _modular("solve-equation", _equation, _EQUATION, shortest=3),
)
TAPE = (
    FormalTask("duplicate", _rewriting(lambda w: np.tile(w, 2))),
    FormalTask("missing-duplicate", _missing_duplicate, (*BITS, "?"), shortest=2, step=2),
    FormalTask("odds-first", _rewriting(lambda w: np.hstack([w[:, ::2], w[:, 1::2]]))),
    _ending("binary-addition", partial(_binary, np.add), (*BITS, "+"), shortest=3),
    _ending("binary-multiplication", partial(_binary, np.multiply), (*BITS, "*"), shortest=3),
    FormalTask("square-root", _rewriting(_root)),
    _modular(
        "bucket-sort",
        _rewriting(np.sort, 5),
        _DIGITS,
        baseline_name="equal buckets",
        guess=_equal_buckets,
    ),
)
