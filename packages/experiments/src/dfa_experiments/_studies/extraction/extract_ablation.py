"""Tables 3 and 4: the surrogate with and without representation alignment."""

from functools import partial

from dfa_experiments._api import Answer, Introduction, Preset, Study, Table
from dfa_experiments._studies._shared.wording import EXTRACTION, EXTRACTION_TERMS, is_faithful
from dfa_experiments._studies.extraction._consistency import (
    RATES,
    longer_and_readable,
    measure_surrogate,
)
from dfa_experiments._studies.extraction._extraction import (
    PAPER,
    QUICK,
    ExtractionSettings,
    needs_classifier,
)
from dfa_experiments._studies.extraction._zhang import SOURCE, TABLE_4

_BOTH = {"align": [True, False]}

study = Study(
    name="extract-ablation",
    summary="Whether representation alignment helps the extraction (Tables 3 and 4).",
    settings=ExtractionSettings,
    needs=needs_classifier,
    measure=partial(measure_surrogate, varied="align", values=_BOTH["align"]),
    measure_on_cpu=True,
    quick=Preset(QUICK | {"language": ["tomita-3", "d2"]} | _BOTH),
    paper=Preset(PAPER | {"language": list(TABLE_4)} | _BOTH, seeds=3),
    views=[
        Introduction(
            title="Does extraction improve when the surrogate also imitates the transformer's "
            "inner representation?",
            source=f"{SOURCE} This study repeats its Tables 3 and 4.",
            note=f"{EXTRACTION} The extraction goes through a surrogate. With align=true, the "
            "surrogate's state is also pulled towards the transformer's representation of "
            "the word. With align=false, it learns from the transformer's answers alone.",
            terms=EXTRACTION_TERMS,
        ),
        Answer(
            title="On average over the languages, which setting gives the more faithful automaton?",
            metric="C(T,A)",
            also=("T's majority", "states"),
            over=("align",),
            pool=("language",),
            at_least={"gives both labels": 1},
            note="A transformer that always gives the same label is left out. The intervals in "
            "the tables show how much of a difference may be chance.",
        ),
        is_faithful(),
        Table(
            title="Extraction",
            metrics=(
                "C(T,A)",
                "states",
                "C(T,D)",
                "T's majority",
                "counted words",
                "unasked words",
            ),
            note=RATES,
        ),
        longer_and_readable(),
        Table(
            title="Distance between representation and state",
            metrics=("Diff1", "Diff2"),
            note="Diff1 and Diff2 are the mean L1 and L2 distances on held-out words. The paper's "
            "are on training words.",
        ),
        Table(
            title="Mean over the languages",
            metrics=(
                "C(T,A)",
                "states",
                "C(T,A), longer",
                "T's majority, longer",
                "C(T,D)",
                "Diff1",
                "Diff2",
            ),
            pool=("language",),
            at_least={"gives both labels": 1},
            note="A transformer that gives one label always is left out.",
        ),
    ],
)
