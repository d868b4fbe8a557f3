"""Table 2: other surrogates for BERT, and other transformers."""

from dfa_experiments import Preset, Study, Table
from dfa_experiments._studies._consistency import RATES, SPARSE, measure_surrogate
from dfa_experiments._studies._extraction import QUICK, ExtractionSettings, needs_classifier
from dfa_experiments._studies._zhang import TABLE_2

_PAIRS: list[dict[str, object]] = [
    {"architecture": "bert", "cell": ["lstm", "gru"]},
    {"architecture": ["albert", "distilbert"], "cell": "rnn"},
]

study = Study(
    name="extract-architectures",
    summary="LSTM and GRU surrogates, ALBERT and DistilBERT (Table 2).",
    settings=ExtractionSettings,
    needs=needs_classifier,
    measure=measure_surrogate,
    quick=Preset(*(QUICK | {"language": "tomita-7"} | pair for pair in _PAIRS)),
    paper=Preset(*({"language": list(TABLE_2)} | pair for pair in _PAIRS), seeds=3),
    views=[
        Table(
            title="Extraction",
            metrics=("C(T,A)", "T's majority", "C(T,D)", "states", "seconds"),
            note=f"{RATES} {SPARSE}",
        ),
        Table(title="The transformers", metrics=("C(L,T)", "L's majority", "gives both labels")),
    ],
)
