"""Table 2: other surrogates for BERT, and other transformers."""

from functools import partial

from dfa_experiments._api import Introduction, Preset, Study, Table
from dfa_experiments._studies._shared.wording import (
    EXTRACTION,
    EXTRACTION_TERMS,
    LEARNS_LANGUAGE,
    is_faithful,
)
from dfa_experiments._studies.extraction._consistency import (
    RATES,
    SPARSE,
    longer_and_readable,
    measure_surrogate,
)
from dfa_experiments._studies.extraction._extraction import (
    PAPER,
    QUICK,
    ExtractionSettings,
    needs_classifier,
)
from dfa_experiments._studies.extraction._zhang import SOURCE, TABLE_2

_CELLS = ["lstm", "gru"]
_PAIRS: list[dict[str, object]] = [
    {"architecture": "bert", "cell": _CELLS},
    {"architecture": ["albert", "distilbert"], "cell": "rnn"},
]

study = Study(
    name="extract-architectures",
    summary="LSTM and GRU surrogates, ALBERT and DistilBERT (Table 2).",
    settings=ExtractionSettings,
    needs=needs_classifier,
    measure=partial(measure_surrogate, varied="cell", values=_CELLS),
    measure_on_cpu=True,
    quick=Preset(*(QUICK | {"language": "tomita-7"} | pair for pair in _PAIRS)),
    paper=Preset(*(PAPER | {"language": list(TABLE_2)} | pair for pair in _PAIRS), seeds=3),
    views=[
        Introduction(
            title="Does the extraction work with other surrogates and other transformers?",
            source=f"{SOURCE} This study repeats its Table 2.",
            note=f"{EXTRACTION} The setting architecture names the transformer, and cell names "
            "the recurrent layer of the surrogate.",
            terms=EXTRACTION_TERMS,
        ),
        LEARNS_LANGUAGE,
        is_faithful(),
        Table(
            title="Extraction",
            metrics=(
                "C(T,A)",
                "states",
                "T's majority",
                "counted words",
                "unasked words",
                "C(T,D)",
                "seconds",
            ),
            note=f"{RATES} {SPARSE} The LSTM and the GRU of one transformer are compared.",
        ),
        longer_and_readable(),
        Table(title="The transformers", metrics=("C(L,T)", "L's majority", "gives both labels")),
    ],
)
