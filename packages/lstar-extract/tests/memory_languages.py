"""Counter and stack languages as plain functions, each with a way to draw its members."""

import random
import re
import zlib
from itertools import accumulate


def brackets(pairs, filler=""):
    def accepts(word):
        word = word.replace(filler, "") if filler else word
        while word != (word := re.sub("|".join(map(re.escape, pairs)), "", word)):
            pass
        return not word

    def member(rng, size):
        word = ""
        for _ in range(size // 2):
            at = rng.randint(0, len(word))
            word = word[:at] + rng.choice([*pairs, filler]) + word[at:]
        return word

    return "".join(pairs) + filler, accepts, member


def blocks(*weights):
    def member(_, size):
        return "".join(
            s * w * (size // sum(weights)) for s, w in zip("abcd", weights, strict=False)
        )

    return "abcd"[: len(weights)], lambda word: word == member(None, len(word)), member


def vote(weights):
    def accepts(word):
        return sum(map(weights.get, word)) > 0

    def member(rng, size):
        word = "".join(rng.choices([*weights], k=size))
        while not accepts(word):
            word += max(weights, key=weights.get)
        return word

    return "".join(weights), accepts, member


def mirrored(symbols):
    def member(rng, size):
        half = "".join(rng.choices(symbols, k=size // 2))
        return f"{half}#{half[::-1]}"

    return symbols + "#", lambda word: word.count("#") == 1 and word == word[::-1], member


def nested(pattern, counts):
    """Blocks of a's, b's and so on, whose lengths follow from two free numbers."""

    def spelt(n, m):
        return "".join(s * k for s, k in zip(pattern, counts(n, m), strict=True))

    def member(rng, size):
        return spelt(n := rng.randint(0, size // 2), size // 2 - n)

    def accepts(word):
        return word == spelt(word.count("a"), word.count("b"))

    return pattern, accepts, member


LANGUAGES = {
    "majority": vote({"a": 1, "b": -1}),
    "dyck-1": brackets(["()"]),
    "dyck-2": brackets(["()", "[]"]),
    "anbncn": blocks(1, 1, 1),
    "anb2n": blocks(1, 2),
    "reversal": mirrored("ab"),
    "weighted vote": vote({"a": 2, "b": -1, "c": 0, "d": -1}),
    "dyck-3": brackets(["()", "[]", "{}"]),
    "motzkin": brackets(["<>"], "x"),
    "a3nb2n": blocks(3, 2),
    "anb2ncn": blocks(1, 2, 1),
    "anbncndn": blocks(1, 1, 1, 1),
    "reversal of 3": mirrored("xyz"),
    "a2nbnc3n": blocks(2, 1, 3),
    "sum": nested("abc", lambda n, m: (n, m, n + m)),
    "anbmcmdn": nested("abcd", lambda n, m: (n, m, m, n)),
}
# The learner was not developed on these.
OTHERS = {
    "vote of 5": vote({"a": 1, "b": -3, "c": 2, "d": -1, "e": 1}),
    "dyck-4": brackets(["()", "[]", "{}", "<>"]),
    "dyck-2 with filler": brackets(["()", "[]"], "x"),
    "a2nb3n": blocks(2, 3),
    "reversal of 4": mirrored("wxyz"),
    "twice the sum": nested("abc", lambda n, m: (n, m, 2 * (n + m))),
    "anbmcn": nested("abc", lambda n, m: (n, m, n)),
}


def words_of(language, count, lengths, seed):
    """Members, each followed by a word that is mostly a near miss."""
    (alphabet, accepts, member), rng, words = language, random.Random(seed), []
    while len(words) < count:
        word = other = member(rng, rng.choice(lengths))
        while accepts(other):
            at = rng.randint(0, len(other))
            other = other[:at] + rng.choice(["", *alphabet]) + other[at + rng.randint(0, 1) :]
            if rng.random() < 0.2:
                other = "".join(rng.choices(alphabet, k=len(word)))
        words += word, other
    return words


def model_of(accepts, noise=0.0):
    def label(word):
        return accepts(word) != (zlib.crc32(word.encode()) % 1000 < 1000 * noise)

    return lambda words: [label("".join(word)) for word in words]


def shallow(limit):
    """Balanced brackets that nest at most so deep."""
    balanced = LANGUAGES["dyck-1"][1]

    def accepts(word):
        return balanced(word) and max(accumulate([0, *(1 - 2 * (s == ")") for s in word)])) <= limit

    return accepts
