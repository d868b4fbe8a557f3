"""Valid inputs, mutated: each gives a result or the package's own error.

FUZZ_ROUNDS sets how many mutants each sample gets.
"""

import os
import random
from contextlib import suppress

import pytest

from dfa_core import DFA, AutomatonError, load, load_words
from test_foreign_files import dot, jflap
from test_word_lists import SAME

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))
AUTOMATA = {
    "dfa.dot": dot(
        'q [shape=doublecircle]; p -> q [label="a, b"]; q -> p [label="a\\nb" dir=back]'
    ),
    "moore.dot": dot('p [label="p|1"]; q [label="q / 2"]; p -> q [label=a]; q -> q [label=a]'),
    "mealy.dot": dot('p -> q [label="a/1"]; q -> p [label=<a | b<br/>out>]'),
    "steps.dot": dot('p -> q [label="a/0, b/1"]; q -> p [label="a,b / x"]; p [label=<<b>p</b>>]'),
    "dfa.att": "0\t1\ta\ta\t0.5\n1\t0\t<eps>\n1\t2\t@_SPACE_@\n2\t0\n",
    "numbers.att": "0\t1\t1\t0.5\n1\t0\t\t0.0\n1\t2\t0\n2\n",
    **{f"{k}.jff": jflap([(7, "a,b", 3), (3, "[0-9]", 7)], k) for k in ("fa", "moore", "mealy")},
}
WORDS = SAME | {
    "counts.txt": "2 4\n3 1 0 3\n1 2\n",
    "lists.csv": "seq,y\n\"['so', 'dull']\",0\n[],1\n",
    "main.tok": "a b\n\nPUSH\n",
    "bare.txt": "Results\nword\na b 1\nb 0\n",
    "series.csv": ",0\n0,ab\n1,b\n2,ba\n",
}
REGEXES = ["(ab|c)*d+", "[a-c]{2,3}(?:x|)?", r"\(.[^a]\d"]
PIECES = [
    *"\0\t\n\r \"'\\,;:|/-<>&#%{}[]()=*+?01²ε\x1b\u2028",
    *("->", "\\n", "&#", "-1", "1e999", "9" * 30, "9" * 5000, "nan", "null", "[" * 2000, "\\ud800"),
]


def mutants(text, name):
    rng = random.Random(name)
    for _ in range(ROUNDS):
        mutant = text
        for _ in range(rng.randint(1, 4)):
            start, other = (rng.randint(0, len(mutant)) for _ in range(2))
            new = rng.choice(["", rng.choice(PIECES), mutant[other : other + rng.randint(1, 20)]])
            mutant = mutant[:start] + new + mutant[start + rng.choice([0, 0, 1, 1, 3, 12]) :]
        yield mutant


@pytest.mark.parametrize("name", AUTOMATA)
def test_automaton_files(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(AUTOMATA[name].encode())
    assert load(path).num_states > 1
    for text in mutants(AUTOMATA[name], name):
        path.write_bytes(text.encode())
        for kind in None, ("dfa", "moore", "mealy")[len(text) % 3]:
            with suppress(AutomatonError):
                assert load(path, kind=kind).num_states > 0, text


@pytest.mark.parametrize("name", WORDS)
def test_word_lists(tmp_path, name):
    path = tmp_path / name
    options = [{}, {"alphabet": "017"}, {"separator": " "}, {"header": True}, {"word_column": 2}]
    for number, text in enumerate(mutants(WORDS[name], name)):
        path.write_bytes(text.encode())
        with suppress(AutomatonError):
            words, labels = load_words(path, **options[number % len(options)])
            assert words and (labels is None or len(labels) == len(words)), text


@pytest.mark.parametrize("regex", REGEXES)
def test_regexes(regex):
    alphabet = "abcdx(0123456789"
    assert DFA.from_regex(regex, alphabet).num_states > 1
    for text in mutants(regex, regex):
        with suppress(AutomatonError):
            assert DFA.from_regex(text, alphabet).num_states > 0, text
