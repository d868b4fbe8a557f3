"""Parse the regular part of Python's regex syntax, in one pass with no recursion.

`re` judges whether a pattern is well formed and which characters an atom matches, so the two
cannot drift apart. This module finds the structure and refuses what is not regular.
"""

from __future__ import annotations

import codecs
import re
import warnings
from dataclasses import dataclass
from typing import TypeAlias

from .._errors import AutomatonError, brief
from .._limits import REGEX_LENGTH, REGEX_NESTING, REGEX_SIZE

ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[^}]*\}|[0-7]{1,3}|.)"
_TOKEN = rf"""(?sx)
    (?P<reference> \\(?![0-7]{{3}})[1-9] | \(\?P= )
  | (?P<look> \(\?<?[=!] )
  | (?P<boundary> \\[bB] )
  | (?P<conditional> \(\?\( )
  | (?P<atomic> \(\?> )
  | (?P<possessive> (?:[*+?]|\{{(?:[0-9]+|[0-9]*,[0-9]*)\}})\+ )
  | (?P<comment> \(\?\#(?:\\.|[^\\)])*+\) )
  | (?P<flags> \(\?[aisu]+\) )
  | (?P<other_flags> \(\?[-aiLmsux] )
  | (?P<open> \((?:\?:|\?P<\w+>)? )
  | (?P<close> \) )
  | (?P<bar> \| )
  | (?P<repeat> (?:[*+?]|\{{(?:[0-9]+|[0-9]*,[0-9]*)\}})\?? )
  | (?P<begin> \^ | \\A )
  | (?P<end> \$ | \\[Zz] )
  | (?P<set> \[\^?+\]?+(?:\\.|[^\\\]])*+\] | \\[dDsSwW] | \. )
  | (?P<literal> {ESCAPE} | . )
"""
_REFUSED = {
    "reference": "back-references",
    "look": "look-around",
    "boundary": "word boundaries",
    "conditional": "conditional groups",
    "atomic": "atomic groups",
    "possessive": "possessive repeats",
    "other_flags": "flags other than a leading (?a), (?i), (?s) or (?u)",
}


@dataclass(frozen=True)
class Atom:
    """One symbol: a literal character, or a set such as `[a-z]`, `\\d` or `.`."""

    source: str
    literal: str | None


@dataclass(frozen=True)
class Choice:
    options: list[list[Node]]


@dataclass(frozen=True)
class Repeat:
    body: Node
    low: int
    high: int | None


Node: TypeAlias = Atom | Choice | Repeat


def parse(pattern: str) -> tuple[Choice, str]:
    """The syntax tree, and the global flags as they were written."""
    tokens = _tokens(pattern)
    groups, flags = [Choice([[]])], ""
    for index, token in enumerate(tokens):
        kind, text, option = token.lastgroup, token[0], groups[-1].options[-1]
        if kind == "flags":
            flags += text
        elif kind == "open":
            option.append(group := Choice([[]]))
            groups.append(group)
        elif kind == "close":
            groups.pop()
        elif kind == "bar":
            groups[-1].options.append([])
        elif kind == "repeat":
            option.append(Repeat(option.pop(), *_bounds(text)))
        elif kind in ("begin", "end"):
            last = index + 1 == len(tokens) or tokens[index + 1].lastgroup == "bar"
            if len(groups) > 1 or not (last if kind == "end" else not option):
                raise _unsupported("anchors inside the pattern", token)
        else:
            option.append(Atom(text, unescape(text) if kind == "literal" else None))
    return groups[0], flags


def unescape(text: str) -> str:
    """The character that a literal or an escape stands for."""
    if len(text) > 1 and text[1] in "abfnrtvxuUN01234567":
        return codecs.decode(text, "unicode_escape")
    return text[-1]


def compile_quietly(pattern: str) -> re.Pattern[str]:
    with warnings.catch_warnings(action="ignore"):  # re warns of what `[[` may mean one day
        return re.compile(pattern)


def _tokens(pattern: str) -> list[re.Match[str]]:
    if not isinstance(pattern, str):
        raise AutomatonError(f"A regex must be a str, not {brief(pattern)}.")
    REGEX_LENGTH.check(len(pattern), "The regex")
    tokens, depth = [], 0
    for token in re.finditer(_TOKEN, pattern):
        kind = str(token.lastgroup)
        if kind in _REFUSED:
            raise _unsupported(_REFUSED[kind], token)
        depth += (kind == "open") - (kind == "close")
        REGEX_NESTING.check(depth, "The regex")
        if token[0] == "[":  # an unclosed set: stop, since each further one would scan to the end
            break
        if kind != "comment":
            tokens.append(token)
    try:
        compile_quietly(pattern)
    except (re.error, OverflowError, ValueError) as error:
        raise AutomatonError(
            f"The regex {brief(pattern)} is malformed: {error}. Correct it, or put a backslash "
            "before a character that is meant literally."
        ) from None
    return tokens


def _bounds(text: str) -> tuple[int, int | None]:
    if text[0] != "{":
        return int(text[0] == "+"), 1 if text[0] == "?" else None
    low, comma, high = text.strip("{}?").partition(",")
    REGEX_SIZE.check(int(high or low or 0), "The regex")
    return int(low or 0), int(high) if high else None if comma else int(low)


def _unsupported(feature: str, token: re.Match[str]) -> AutomatonError:
    return AutomatonError(
        f"The regex {brief(token.string)} has {token[0]} at position {token.start()}, but there is "
        f"no support for {feature}. Write it another way: patterns match whole words, and DFAs "
        "combine with &, | and ~."
    )
