"""The extraction studies: their rates against a plain count, and the paper's figures."""

import math
import re
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import dfa_core
import icl_data
import lstar_extract
from dfa_experiments import Run, Table
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._planning.studies import find_study
from dfa_experiments._studies.extraction._extraction import ExtractionSettings
from dfa_experiments._studies.extraction._zhang import published
from dfa_experiments._studies.extraction.extract_effectiveness import sign_test
from experiments_command import SMALL, experiments, in_this_process, metric, rows

(BERT,) = Path(__file__).parent.glob("run_folder_with_asked/runs/models/*")
TOMITA_4 = ~dfa_core.DFA.from_regex("[01]*000[01]*")
TEST_WORDS = icl_data.make_words("tomita-4", per_length=40).test.words


def test_the_papers_figures_stand_beside_their_own_set_ups():
    def figures(**values):
        return published(ExtractionSettings(**values))

    table = [figures(language=name).fidelity for name in icl_data.PAPER_LANGUAGES]
    assert fmean(table) == pytest.approx(0.928, abs=5e-4)
    assert figures(language="tomita-3", align=False) == (0.9217, None, 0.9260, 41.825, 9.069)
    assert figures(language="tomita-5", architecture="albert")[:3] == (None, None, 0.7291)
    assert figures(language="tomita-5", architecture="albert", cell="gru").fidelity is None
    assert not any(figures(language="(01)*"))


@pytest.fixture
def extractions(monkeypatch):
    """The results of the extractions that a study makes in this process."""
    made = []

    def noting(*arguments, **options):
        made.append(lstar_extract.extract(*arguments, **options))
        return made[-1]

    monkeypatch.setattr("dfa_experiments._studies.extraction._extraction.extract", noting)
    return made


def measured(name, **values):
    """On the stored BERT of Tomita 4, which has barely been trained."""
    study = find_study(name)
    settings = resolve(study.settings, dict(pair.split("=") for pair in SMALL) | values)
    run = Run(0, "cpu", Path.cwd() / "run", {BERT.name: BERT}, lambda *_: None)
    run.folder.mkdir(exist_ok=True)
    study.measure(settings, run)
    return {name: found.value for name, found in run._result.metrics.items()}


def agreement(automaton, words):
    """With the saved model, through transformers alone."""
    folder = BERT / "classifier"
    texts = [" ".join(word) for word in words]
    batch = AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="pt")
    answers = AutoModelForSequenceClassification.from_pretrained(folder)(**batch).logits.argmax(1)
    return answers.bool().numpy() == np.array([automaton.accepts(word) for word in words])


def unasked(results):
    asked = {word for result in results for word in result.held_out.dropped_labels}
    assert asked
    return [word for word in TEST_WORDS if word not in asked]


@pytest.mark.slow
def test_both_methods_and_the_language_are_scored_on_all_test_words(extractions):
    found, words = measured("extract-effectiveness"), TEST_WORDS
    true = agreement(TOMITA_4, words)
    assert found["C(L,T)"] == found["L's fidelity"] == pytest.approx(true.mean())
    assert found["words"] == found["counted words"] == found["auto counted words"] == len(words)
    assert (found["L's states"], found["unasked words"]) == (4, len(unasked(extractions)))
    longer = list(set.intersection(*(set(r.held_out.longer_labels) for r in extractions)))
    assert found["counted words, longer"] == len(longer) > 0
    for prefix, result in zip(("", "auto "), extractions, strict=True):
        for kind, automaton in (("", result.automaton), ("readable ", result.readable.automaton)):
            assert found[f"{prefix}{kind}states"] == automaton.num_states
            for suffix, some in (("", words), (", longer", longer)):
                rate = agreement(automaton, some).mean()
                assert found[f"{prefix}{kind}C(T,A){suffix}"] == pytest.approx(rate)
        own = agreement(result.automaton, words)
        assert found[f"{prefix}A alone agrees"] == (own & ~true).sum()
        assert found[f"{prefix}L alone agrees"] == (true & ~own).sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "setting", "values"),
    [
        ("explain", "method", ["surrogate", "auto"]),
        ("ablation", "align", [True, False]),
        ("architectures", "cell", ["lstm", "gru"]),
    ],
)
def test_runs_that_stand_side_by_side_share_their_words(extractions, study, setting, values):
    runs = [measured(f"extract-{study}", **{setting: value}) for value in values]
    for found, result in zip(runs, extractions, strict=True):
        assert found["unasked words"] == len(unasked(extractions))
        assert found["C(T,A)"] == pytest.approx(agreement(result.automaton, TEST_WORDS).mean())


@pytest.mark.slow
def test_explain_scores_longer_words_that_are_balanced(extractions):
    longer = icl_data.balanced_words(TOMITA_4, lengths=range(31, 51), per_length=50, seed=0).words
    found, scored = measured("extract-explain"), list(extractions[0].held_out.longer_labels)
    assert set(scored) <= set(longer) and found["counted words, longer"] == len(scored) > 100
    assert found["longer C(L,T)"] == pytest.approx(agreement(TOMITA_4, longer).mean())
    assert found["C(T,A), longer"] == pytest.approx(
        agreement(extractions[0].automaton, scored).mean()
    )


@pytest.mark.slow
def test_an_automaton_that_has_memorised_the_asked_words_is_scored_on_the_others(monkeypatch):
    asked, others = TEST_WORDS[::2], TEST_WORDS[1::2]

    def memorising(*arguments, **options):
        result = lstar_extract.extract(*arguments, **options)
        labels = result.test_labels
        known = [word for word in TEST_WORDS if labels[word] == (word in asked)]
        by_heart = dfa_core.DFA.from_regex(
            "|".join(f"({''.join(w)})" for w in known), alphabet="01"
        )
        held_out = replace(result.held_out, dropped_labels={w: labels[w] for w in asked})
        return replace(result, automaton=by_heart, held_out=held_out)

    monkeypatch.setattr("dfa_experiments._studies.extraction._extraction.extract", memorising)
    found = measured("extract-effectiveness")
    assert (found["C(T,A)"], found["counted words"]) == (0, len(others))
    assert (found["A alone agrees"], found["L alone agrees"]) == (
        0,
        agreement(TOMITA_4, others).sum(),
    )


def test_the_sign_test_is_the_tail_of_a_fair_coin():
    labels = {("a",) * length: length < 8 for length in range(10)}
    always = dfa_core.DFA("a", [[0]], [0])
    assert sign_test(labels, always, ~always) == (8, 2, (1 + 10 + 45) / 1024)
    assert sign_test(labels, always, always) == (0, 0, 1)


@pytest.mark.slow
@pytest.mark.parametrize("study", ["effectiveness", "explain"])
def test_a_fidelity_without_words_is_empty_and_stays_out_of_the_mean(monkeypatch, study):
    def without_words_on_seed_1(*arguments, **options):
        result = lstar_extract.extract(*arguments, **options)
        held_out = replace(result.held_out, dropped_labels={})
        return replace(result, test_labels={}, held_out=held_out) if options["seed"] else result

    monkeypatch.setattr(
        "dfa_experiments._studies.extraction._extraction.extract", without_words_on_seed_1
    )
    monkeypatch.setattr("dfa_experiments._execution.launch.run_in_workers", in_this_process)
    settings = "language=tomita-4", "max_states=8", *SMALL
    printed = experiments("run", f"extract-{study}", *settings, "--seeds", "2", "--out", "out")
    first, second = metric("C(T,A)")[:2]
    assert math.isnan(second)
    assert metric("unasked words")[1] == 0
    assert not any(row["low"] for row in rows() if not row["value"])
    assert re.search(rf"{first:.2%} \[.*?\] +(\(n=1\)|- +1 of 2)", printed)
    page = re.sub(r'base64,[^"]*', "", Path("out/report.html").read_text())
    assert not re.search(r"\bnan\b", printed + page + Path("out/results.csv").read_text(), re.I)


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
