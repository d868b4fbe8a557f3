"""Tell a plain symbol from the notations of other kinds of machine, and word the refusal."""

import re
from collections.abc import Collection

from .._errors import AutomatonError

EMPTY_MOVES = {"ε", "ϵ", "λ", "<eps>", "<epsilon>"}
EMPTY_BY_NAME = r"(?i)[<$\\]*(?:(?:var)?epsilon|eps|lambda)[>$]?"
FRACTION = r"[-+]?(?:\d*\.\d+(?:[eE][-+]?\d+)?|\d+[eE]-\d+)"
WEIGHT = rf".*(?:[\s:/,;=|(\[]{FRACTION}[)\]]?|\d ?%\)?|(?:: ?| #)\d+| [(\[]\d+[)\]])|{FRACTION} .*"
STACK = r".+ / (?:(?:push|pop)\(.*\)|\('.*', .*\))"

A_WEIGHT = "a probability, a weight or a count, as in an MDP or a weighted automaton"
A_STACK = "a move of a pushdown automaton or a Turing machine"
_A_SET = "a range or a set of symbols"
_NOTATIONS = {
    STACK: A_STACK,
    r".*</\w+>.*": "text with markup",
    WEIGHT: A_WEIGHT,
    r".+(?:[;→⇒]|->|=>).+|.+, ?\S+ \| \S+": A_STACK,
    r".+[:/].+": "an input with an output, as in a transducer",
    EMPTY_BY_NAME: "an empty move, which is written ε",
    r"(?i)else|otherwise|\w(?:-|\u2013|\.\.+|…)\w|\w(?:(?: | ?\+ ?| or )\w)+": _A_SET,
    r'.*[|&*^=<>~¬∧\u2228\u222a()\[\]{}\\"].*': "a regex or a formula",
}
_TOKEN = r"</?\|?(?!(?i:eps))\w+\|?>|\[[A-Z]{2,}\]"  # such as <unk> and [CLS]
_ARGUMENTS = r"(?<=\w)\([^|*]*\)$|[(\[{][^-|*,()\[\]{}]*,[^-|*()\[\]{}]*[)\]}]"


def other_notation(text: str, others: Collection[str]) -> str | None:
    """What the text seems to be, unless it is a plain symbol. `others` are the file's symbols."""
    if text in ("Σ", "...", "…") and all(len(s) > 1 or s.isascii() for s in {*others} - {text}):
        return _A_SET
    if len(text) == 1 or not re.search(r"\w", text) or re.fullmatch(_TOKEN, text):
        return None
    if re.fullmatch(rf"(?s){STACK}|\w+\({FRACTION}\)", text):
        return A_STACK if " / " in text else A_WEIGHT
    if (negated := re.fullmatch("(?:[!~¬]|not )(.+)", text)) and negated[1] in others:
        return "a regex or a formula"
    if not text.isdigit() and all(character in others for character in text):
        return "a word of several symbols"
    bare = re.sub(_ARGUMENTS, "__", text[:200])
    return next((kind for form, kind in _NOTATIONS.items() if re.fullmatch(form, bare)), None)


def refusal(line: int, finding: str, advice: str, kind: str = "dfa") -> AutomatonError:
    """`advice` says how to mend the file. The other way out is always to name its kind."""
    name = {"dfa": "plain DFA or NFA", "moore": "Moore machine", "mealy": "Mealy machine"}[kind]
    return AutomatonError(
        f"Line {line}: {finding}. {advice} If the file is a {name} as it stands, pass "
        f'kind="{kind}" to dfa_core.load; saved as JSON, it then opens anywhere.'
    )
