"""Threads that share a simulated card."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import pytest
import torch

from seq_fixtures import assert_same_result, echo_data, small, users_model
from seq_models import ModelError, Run, Stage, build_model, own_stream, runs_to_fill, train
from seq_models._base.seeding import seeded
from seq_models._ops import streams
from simulated_cuda import card, simulate_cuda, train_on_a_simulated_card

CPU = torch.device("cpu")
STAGE = Stage(echo_data(48, longest=12, queries=3), echo_data(9, 1), max_epochs=3)


def side_by_side(jobs, device):
    """All jobs are in line before the first begins."""

    def in_turn(job):
        with own_stream(device):
            return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        with own_stream("cpu"):
            futures = [pool.submit(in_turn, job) for job in jobs]
            while len(streams._line) <= len(jobs):
                time.sleep(0.001)
        return [future.result() for future in futures]


def test_trainings_interleave_on_streams_of_their_own_and_equal_those_alone(monkeypatch):
    train_on_a_simulated_card(monkeypatch)
    order = []

    def job(kind):
        runs = [Run(seed=0), Run(seed=1)]
        note = lambda _: order.append(card.current)  # noqa: E731
        return train(partial(small, kind, layers=1, dropout=0.1), [STAGE], runs, progress=note)

    jobs = [partial(job, kind) for kind in ("rnn", "rope", "gru")]
    together = side_by_side(jobs, "cuda")
    assert [stream.replays for stream in set(order)] == [5, 5, 5] and card.is_tidy
    assert sum(a is not b for a, b in pairwise(order)) >= 8
    for found, alone in zip(together, (job() for job in jobs), strict=True):
        for ours, theirs in zip(found, alone, strict=True):
            assert_same_result(ours, theirs)
            assert ours.backend == theirs.backend


def test_modules_that_draw_from_the_global_generator_do_not_disturb_each_other():
    jobs = [partial(train, users_model, [STAGE], [Run(seed=seed)]) for seed in (0, 1)]
    for (found,), job in zip(side_by_side(jobs, "cpu"), jobs, strict=True):
        assert_same_result(found, *job())


def test_the_turn_is_kept_while_the_global_generators_are_seeded():
    def draw():
        with seeded(0):
            first = torch.rand(())
            streams.wait(CPU)
            return first, torch.rand(())

    assert side_by_side([draw, draw], "cpu") == [draw(), draw()]


def test_a_stream_follows_the_callers_work_and_serves_nested_and_later_blocks(monkeypatch):
    simulate_cuda(monkeypatch)
    with own_stream("cuda"):
        stream = card.current
        with own_stream("cuda:0"):
            assert card.current is stream
    assert stream is not card.default and stream.awaited == [card.default] and card.is_tidy
    with pytest.raises(KeyError), own_stream("cuda"):
        assert card.current is stream
        raise KeyError
    assert card.is_tidy and not streams._line
    with pytest.raises(ModelError, match="no device"), own_stream("cuda:1"):
        pass


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs signals to a thread")
def test_ctrl_c_while_waiting_for_the_turn_leaves_the_line():
    holding, release = threading.Event(), threading.Event()

    def hold():
        with own_stream("cpu"):
            holding.set()
            while len(streams._line) < 2:
                time.sleep(0.001)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            release.wait()

    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    thread = threading.Thread(target=hold)
    thread.start()
    try:
        holding.wait()
        with pytest.raises(KeyboardInterrupt), own_stream("cpu"):
            pass
        assert list(streams._line) == [thread.ident]
    finally:
        release.set()
        thread.join()
        signal.signal(signal.SIGUSR1, before)


def test_it_takes_more_narrow_runs_to_fill_a_card_and_memory_caps_them():
    def fill(width, length=767):
        model = build_model("rnn-68k", vocab_size=13, num_classes=5, width=width, layers=1)
        return runs_to_fill(model, batch_size=24, length=length, device="cuda")

    assert fill(32) > fill(64) > fill(256) > 18 > fill(256, 20_000) > fill(256, 10**7) == 1
    assert runs_to_fill(users_model(), batch_size=24, length=9, device="cuda") == 1
    with pytest.raises(ModelError, match="length"):
        fill(32, 0)
