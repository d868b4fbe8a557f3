import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from adapter_models import Reader, seeded
from learning_models import TOMITA_4, Recorded, all_words, flipped, no_three_zeros
from lstar_extract import (
    ExtractionError,
    FunctionModel,
    extract,
    extract_probabilistic,
    load_result,
)

NOISY = flipped(no_three_zeros, 3)
SETTINGS = {"max_queries": 4000, "time_limit": None}


def run(model, cache=None, **settings):
    return extract(model, "01", cache=cache, **SETTINGS | settings)


def named(model):
    return FunctionModel(model, name="v1")


def findings(result):
    """Everything but the costs."""
    return replace(result, seconds=0.0, model_calls=0, queries_sent=0)


def stopping(model, words, error):
    """Answers the batches that fit into this many words, and then raises."""
    answered = Recorded(model)

    def answer(batch):
        if len(answered.words) + len(batch) > words:
            raise error
        return answered(batch)

    return answer, answered


def thirds(words):
    return [(None, "1", 2)[word.count("1") % 3] for word in words]


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (NOISY, {}),
        (NOISY, {"method": "direct"}),
        (NOISY, {"method": "passive"}),
        (no_three_zeros, {"target": TOMITA_4, "max_queries": 30_000}),
        (thirds, {}),
        (thirds, {"accept": "1"}),
    ],
)
@pytest.mark.slow
def test_no_cache_and_a_cold_partial_or_full_one_find_the_same(model, settings, tmp_path):
    paid, probed, resumed = Recorded(model), Recorded(model), Recorded(model)
    plain = run(model, **settings)
    cold = run(paid, tmp_path / "full.db", **settings)
    unnamed = run(model, tmp_path / "full.db", **settings)
    run(named(model), tmp_path / "full.db", **settings)
    full = run(named(probed), tmp_path / "full.db", **settings)
    fragile, answered = stopping(model, 0.7 * len(paid.words), ConnectionError())
    with pytest.raises(ExtractionError, match="ConnectionError"):
        run(named(fragile), tmp_path / "part.db", **settings)
    partial = run(named(resumed), tmp_path / "part.db", **settings)

    assert findings(plain) == findings(cold) == findings(full) == findings(partial)
    assert findings(unnamed) == findings(plain) and unnamed.queries_sent < cold.queries_sent
    for result, recorded in (cold, paid), (full, probed), (partial, resumed):
        assert result.queries_sent == len(recorded.words)
        assert result.model_calls == len(recorded.batches)
    assert 0 < len(probed.words) <= 64
    before = set(answered.words)
    assert sum(word in before for word in resumed.words) <= 64 < len(before)


def test_a_run_resumes_after_ctrl_c(tmp_path):
    fragile, _ = stopping(NOISY, 2500, KeyboardInterrupt())
    assert run(fragile, tmp_path / "a.db").stop_reason == "interrupted"
    assert findings(run(NOISY, tmp_path / "a.db")) == findings(run(NOISY))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_run_resumes_after_a_kill(tmp_path):
    script = f"""
import os, signal, sys
from learning_models import flipped, no_three_zeros
from lstar_extract import FunctionModel, extract

def model(words, answered=set()):
    if len(answered) > 2000:
        print(len(answered), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    answered.update(words)
    return flipped(no_three_zeros, 3)(words)

extract(FunctionModel(model, name="v1"), "01", cache=sys.argv[1], **{SETTINGS})
"""
    command = [sys.executable, "-c", script, tmp_path / "a.db"]
    killed = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, check=False)
    assert killed.returncode == -signal.SIGKILL
    resumed, unbroken = run(named(NOISY), tmp_path / "a.db"), run(NOISY)
    assert findings(resumed) == findings(unbroken)
    assert resumed.queries_sent <= unbroken.queries_sent - int(killed.stdout) + 64


def test_the_answers_of_other_runs_save_queries_and_teach_nothing(tmp_path):
    run(NOISY, tmp_path / "a.db", seed=1)
    cached, plain = run(NOISY, tmp_path / "a.db"), run(NOISY)
    assert findings(cached) == findings(plain)
    assert cached.queries_sent < plain.queries_sent


def test_a_cache_keeps_the_models_labels_whatever_accept_is(tmp_path):
    run(thirds, tmp_path / "a.db", accept=2)
    assert findings(run(thirds, tmp_path / "a.db")) == findings(run(thirds))


def test_probes_keep_to_the_models_limits(tmp_path):
    run(NOISY, tmp_path / "a.db")
    recorded = Recorded(NOISY)
    result = run(FunctionModel(recorded, max_length=12, max_batch=20), tmp_path / "a.db")
    assert max(map(len, recorded.words)) == 12
    assert max(map(len, recorded.batches)) == 20
    assert result.queries_sent == len(recorded.words)
    assert result.model_calls == len(recorded.batches)


def test_the_result_of_a_failed_run_can_be_saved(tmp_path):
    fragile, _ = stopping(NOISY, 2500, ConnectionError())
    with pytest.raises(ExtractionError) as failure:
        run(fragile, tmp_path / "a.db")
    failure.value.result.save(tmp_path)
    assert load_result(tmp_path) == failure.value.result
    assert failure.value.result.stop_reason == "failed"


@pytest.mark.parametrize(
    ("function", "name", "alphabet", "message", "most"),
    [
        (NOISY, "v2", "01", "another model.*'v1'.*'v2'", 0),
        (NOISY, "v1", "012", "another alphabet", 0),
        (lambda words: [False] * len(words), "v1", "01", "another model.*asked twice", 64),
    ],
)
def test_another_models_cache_is_refused(function, name, alphabet, message, most, tmp_path):
    path, recorded = tmp_path / "a.db", Recorded(function)
    run(FunctionModel(NOISY, name="v1"), path, max_queries=500)
    before = path.read_bytes()
    with pytest.raises(ExtractionError, match=message) as refusal:
        extract(FunctionModel(recorded, name=name), alphabet, cache=path)
    assert refusal.value.result is None
    assert len(recorded.words) <= most
    assert path.read_bytes() == before


def test_a_network_finds_its_cache_again_until_its_weights_change(tmp_path):
    reader, settings = seeded(Reader), SETTINGS | {"cache": tmp_path / "a.db", "max_queries": 1500}
    cold = extract(reader.exposed(), "abc", **settings)
    full = extract(seeded(Reader).exposed(), "abc", **settings)
    assert findings(cold) == findings(full)
    assert 64 < full.queries_sent < cold.queries_sent
    reader.out.bias.data[0] += 1e-4
    with pytest.raises(ExtractionError, match="fingerprint"):
        extract(reader.exposed(), "abc", **settings)


def also_no_eight_ones(words):
    return ["000" not in text and "1" * 8 not in text for text in map("".join, words)]


@pytest.mark.parametrize("name", [None, "v1"])
@pytest.mark.parametrize("method", ["auto", "direct", "passive"])
def test_an_edited_function_is_refused_an_unnamed_cache(tmp_path, method, name):
    run(no_three_zeros, path := tmp_path / "a.db", method=method)
    before = path.read_bytes()
    with pytest.raises(ExtractionError, match="another model") as refusal:
        run(FunctionModel(also_no_eight_ones, name=name), path, method=method)
    assert refusal.value.result is None and path.read_bytes() == before


def test_every_scored_word_and_every_listed_error_reaches_the_live_model(tmp_path):
    run(NOISY, tmp_path / "a.db", target=TOMITA_4)
    result = run(live := Recorded(NOISY), tmp_path / "a.db", target=TOMITA_4)
    errors = [error.word for error in result.target.model_errors]
    assert {*result.test_labels, *result.held_out.longer_labels, *errors} <= set(live.words)


def test_a_counterexample_that_only_the_cache_has_refuses_it(tmp_path):
    odd = tuple("0110")
    settings = {"words": ["1" * 12, "0" * 12], "test_words": ["01" * 6], "method": "direct"}

    def earlier(words):
        return [word.count("1") % 2 != (word == odd) for word in words]

    assert run(earlier, tmp_path / "a.db", **settings).automaton.num_states > 2
    with pytest.raises(ExtractionError, match=r"label True for \('0', '1', '1', '0'\)") as refusal:
        run(lambda words: [w.count("1") % 2 == 1 for w in words], tmp_path / "a.db", **settings)
    assert refusal.value.result is None


def test_a_function_that_joins_an_empty_cache_never_gets_anothers_answers(tmp_path):
    rivals = [no_three_zeros]

    def model(words):
        if rivals:
            run(rivals.pop(), tmp_path / "a.db", seed=1)
        return also_no_eight_ones(words)

    with pytest.raises(ExtractionError, match="another model"):
        run(model, tmp_path / "a.db", max_queries=30_000)


def test_a_name_adopts_an_unnamed_cache_after_a_whole_run(tmp_path):
    path, fragile = tmp_path / "a.db", stopping(NOISY, 300, KeyboardInterrupt())[0]
    cold = run(NOISY, path)
    with suppress(KeyboardInterrupt):
        run(named(fragile), path)
    checking, trusting = run(named(NOISY), path), run(named(NOISY), path)
    assert findings(cold) == findings(checking) == findings(trusting)
    assert trusting.queries_sent <= 48 < len(cold.test_labels) < checking.queries_sent
    with pytest.raises(ExtractionError, match="its fingerprint is 'v1'"):
        run(NOISY, path)


def test_a_fingerprint_of_ones_own_vouches_as_a_name_does(tmp_path):
    model = Recorded(NOISY)
    model.fingerprint = lambda: "mine"
    assert (
        run(model, tmp_path / "a.db").queries_sent
        > 48
        >= run(model, tmp_path / "a.db").queries_sent
    )
    model.fingerprint = lambda: 1
    with pytest.raises(ExtractionError, match="must return a str"):
        run(model, tmp_path / "a.db")


def test_a_language_model_that_is_edited_on_few_prefixes_is_refused_its_cache(tmp_path):
    def model(rare):
        return lambda words: [rare if w[-6:] == ("a",) * 6 else [0.4, 0.5, 0.1] for w in words]

    settings = SETTINGS | {"cache": tmp_path / "a.db", "max_queries": 1500}
    words = ["".join(word) + "b" * 9 for word in all_words("ab", 4)]
    settings |= {"words": words, "test_words": [*words[:9], "babbaaaaaa"]}
    extract_probabilistic(model([0.4, 0.5, 0.1]), "ab", **settings)
    with pytest.raises(ExtractionError, match="another model") as refusal:
        extract_probabilistic(model([0.5, 0.4, 0.1]), "ab", **settings)
    assert refusal.value.result is None
