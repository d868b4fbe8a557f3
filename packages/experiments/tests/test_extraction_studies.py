"""The extraction studies: their rates against a plain count, and the paper's figures."""

import re
from pathlib import Path
from statistics import fmean

import pytest
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import dfa_core
import icl_data
from dfa_experiments import Table
from dfa_experiments._studies import find_study
from dfa_experiments._studies._extraction import ExtractionSettings
from dfa_experiments._studies._zhang import published
from experiments_command import SMALL, experiments, metric, rows


def test_the_papers_figures_stand_beside_their_own_set_ups():
    def figures(**values):
        return published(ExtractionSettings(**values))

    table = [figures(language=name).fidelity for name in icl_data.PAPER_LANGUAGES]
    assert fmean(table) == pytest.approx(0.928, abs=5e-4)
    assert figures(language="tomita-3", align=False) == (0.9217, None, 0.9260, 41.825, 9.069)
    assert figures(language="tomita-5", architecture="albert")[:3] == (None, None, 0.7291)
    assert figures(language="tomita-5", architecture="albert", cell="gru").fidelity is None
    assert not any(figures(language="(01)*"))


@pytest.mark.slow
def test_the_rates_are_those_of_the_saved_model_and_automata_on_the_test_words():
    regex = "[01]*1[01][01]"
    experiments("run", "extract-effectiveness", f"language={regex}", *SMALL, "--out", "out")
    (folder,) = Path("out").glob("runs/models/*/classifier")
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    words = ["".join(word) for word in icl_data.make_words(regex, per_length=40).test.words]
    batch = AutoTokenizer.from_pretrained(folder)(
        [" ".join(word) for word in words], padding=True, return_tensors="pt"
    )
    answers = model(**batch).logits.argmax(1).bool().tolist()

    def rate(labels):
        return [pytest.approx(fmean(a == b for a, b in zip(answers, labels, strict=True)))]

    assert metric("C(L,T)") == rate([bool(re.fullmatch(regex, word)) for word in words])
    assert metric("T's majority") == rate([2 * sum(answers) > len(words)] * len(words))
    for index, name in enumerate(("C(T,A)", "auto C(T,A)")):
        automaton = dfa_core.load(next(Path("out").glob(f"runs/*/automaton-{index}.json")))
        assert metric(name) == rate([automaton.accepts(word) for word in words])
    for row in (row for row in rows() if re.fullmatch(r"(auto )?C\(.,.\)", row["metric"])):
        assert float(row["low"]) <= float(row["value"]) <= float(row["high"])


@pytest.mark.slow
@pytest.mark.parametrize("study", ["effectiveness", "architectures", "explain", "ablation"])
def test_every_study_fills_its_views_for_a_users_sparse_language(study):
    dfa_core.save(dfa_core.DFA(["go", "<b>"], [[1, 2], [2, 0], [2, 2]], [0]), "mine.dot")
    name = f"extract-{study}"
    experiments(
        "run",
        name,
        "language=mine.dot",
        "lengths=[0,1,2,3,4,5,6,7,8,9,10,11,12,13]",
        *SMALL,
        "--out",
        "out",
    )
    tables = [view for view in find_study(name).views if isinstance(view, Table)]
    assert {m for table in tables for m in table.metrics} <= {row["metric"] for row in rows()}
    assert "<b><" not in Path("out/report.html").read_text()
