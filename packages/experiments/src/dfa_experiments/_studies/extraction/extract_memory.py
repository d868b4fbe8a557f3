"""Whether networks that recognise counter and stack languages really count."""

from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from pydantic import Field, model_validator

from dfa_core import MemoryAutomaton, Word
from dfa_experiments._api import Answer, Curves, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._tasks.formal import MembershipOptions
from dfa_experiments._tasks.registry import family_of
from dfa_experiments._work.in_context import InContextSettings
from dfa_experiments._work.settings import TaskName
from icl_data import MEMORY_LANGUAGES, FormalSet, MemoryLanguage
from lstar_extract import RecurrentModule, Result, TorchModule, extract, probe, verify

if TYPE_CHECKING:
    from torch import nn

_PROBED_WORDS = 1500
_DEEP = "agreement on deep words"


class MemorySettings(InContextSettings):
    _takes_recipes = True

    task: TaskName = "in-dyck-1"
    """in-majority, in-dyck-1, in-dyck-2, in-anbn, in-anb2n, in-anbncn or in-reversal."""
    max_queries: int = Field(15_000, ge=2000)
    """The words that each extraction may ask, and the search for errors too."""

    @model_validator(mode="after")
    def _needs_memory(self) -> Self:
        if family_of(self.task) is not MembershipOptions:
            raise ValueError(f"This study takes the tasks {MembershipOptions.listed}.")
        return self


def measure(settings: MemorySettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    measures.record_training(run, trained)
    measures.record_tests(run, trained)
    language = cast(MemoryLanguage, trained.task.data)
    truth, model = language.automaton, _classifier(trained.model, language.automaton.alphabet)
    lengths = range(1, MembershipOptions.model_validate(settings.task_options).length + 1)
    words = language.words(3000, lengths, seed=run.seed)
    long = _words(cast(FormalSet, trained.task.tests[""]))
    labels = np.array(model(long))
    common: dict[str, Any] = {"words": words, "max_queries": settings.max_queries}
    common |= {"time_limit": None, "seed": run.seed}

    run.progress("extracting", 0, 3)
    finite = extract(model, truth.alphabet, **common)
    run.progress("extracting", 1, 3)
    both = extract(model, truth.alphabet, memory=True, **common)
    for name, result in ("finite", finite), ("chosen", both):
        run.record(f"{name} states", result.automaton.num_states)
        own = result.fidelity
        run.record(f"{name} fidelity", own.rate, interval=(own.low, own.high), percent=True)
    measures.record_hits(run, "finite, long words", finite.automaton.outputs(long) == labels)
    _record_memory(run, both, lengths[-1])
    if run.seed == 0:
        run.extraction("The extraction with memory", both)

    run.progress("extracting", 2, 3)
    verdict = verify(model, truth, truth.alphabet, **common)
    errors = verdict.counterexamples
    run.record("error found", bool(errors))
    run.record("shortest error", len(errors[0].word) if errors else np.nan)
    run.note("The search for errors", str(verdict))
    _record_probe(run, settings, trained.model, truth, words[:_PROBED_WORDS])


def _words(data: FormalSet) -> list[Word]:
    return list(dict.fromkeys(tuple(data.example(row)[0]) for row in range(len(data))))


def _classifier(model: "nn.Module", alphabet: Word) -> TorchModule:
    """The answer is due at a blank after the word, and what follows that cannot change it."""
    tokens, blank = {symbol: token for token, symbol in enumerate(alphabet)}, len(alphabet)
    return TorchModule(
        model, lambda word: [*map(tokens.__getitem__, word), blank], labels=(False, True), pad=blank
    )


def _record_memory(run: Run, result: Result, longest: int) -> None:
    memory = result.memory
    run.record("memory is chosen", isinstance(result.automaton, MemoryAutomaton))
    run.record("holds to depth", memory.holds_to if memory else 0)
    by_depth = memory.by_depth.items() if memory else ()
    deep = [f for depth, f in by_depth if longest / 2 < depth <= longest and f.count]
    count, right = sum(f.count for f in deep), round(sum(f.rate * f.count for f in deep))
    hits = np.random.default_rng(run.seed).permutation(np.arange(count) < right)
    if count:
        measures.record_hits(run, _DEEP, hits)
    else:  # Leaving such a seed out would flatter its model.
        run.record(_DEEP, 0.5, percent=True)
    if memory and (measured := {d: f.rate for d, f in memory.by_depth.items() if f.count}):
        run.curve("agreement by depth", measured, measured.values(), percent=True)


def _record_probe(
    run: Run, settings: MemorySettings, model: Any, truth: MemoryAutomaton, words: list[str]
) -> None:
    from dfa_experiments._work.sequence_model import build
    from seq_models import ModelError

    def adapter(own: Any) -> RecurrentModule | TorchModule:
        """An LSTM counts in its cells, which only its whole state shows."""
        try:
            steps = {name: getattr(own, name) for name in ("start", "step", "output")}
            return RecurrentModule(own, truth.alphabet, **steps)
        except (AttributeError, ModelError):
            return TorchModule(own, truth.alphabet)

    options = settings.training(run.seed).settings.model_options
    fresh = build(settings.model, options, settings._sizes(), run.seed)
    found = probe(truth, adapter(model), words, untrained=adapter(fresh), prefixes=True)
    run.note("The probes", str(found))
    if numbers := [reading for reading in found.best.values() if reading.is_number]:
        worst = min(numbers, key=lambda reading: reading.score)
        run.record("probe", worst.score, interval=worst.interval)
        run.record("control: untrained", cast(float, worst.untrained))
        run.record("control: last symbols", worst.last_symbols)
        run.record("control: constant", worst.constant)


_RECURRENT = {"model": ["lstm-68k(layers=1,width=16)", "gru(layers=1,width=16)"], "lr": 0.01}
_TRANSFORMER = {"model": "transformer-52k(width=32,heads=2)", "lr": 0.002}
_QUICK: dict[str, object] = {"task": ["in-dyck-1", "in-anbn"]}
_QUICK |= {"epochs": 12, "batch_size": 32, "train_samples": 3200}
_QUICK |= {"validation_samples": 500, "test_samples": 1000}
_PAPER = measures.AUTO | {"model": ["lstm-68k", "gru", "transformer-52k"], "lr": "auto"}
_PAPER |= {"task": [f"in-{name}" for name in MEMORY_LANGUAGES], "epochs": 100}
_PAPER |= {"batch_size": 64, "train_samples": 12_800, "max_queries": 100_000}

_TERMS = {
    "in-majority": "The task of telling whether a word has more a's than b's.",
    "in-dyck-#": "The task of telling whether brackets of # kinds are balanced.",
    "in-anbn": "The task of telling whether some a's are followed by as many b's.",
    "in-anb2n": "The task of telling whether some a's are followed by twice as many b's.",
    "in-anbncn": "The task of telling whether some a's are followed by as many b's and then c's.",
    "in-reversal": "The task of telling whether the part after # mirrors the part before it.",
    "depth": "The greatest height of the stack, or size of a counter, along a word.",
}

study = Study(
    name="extract-memory",
    summary="Whether an LSTM, a GRU and a transformer learn counters and stacks.",
    settings=MemorySettings,
    needs=measures.needs_training,
    measure=measure,
    measure_on_cpu=True,
    quick=Preset(_QUICK | _RECURRENT, _QUICK | _TRANSFORMER),
    paper=Preset(_PAPER, seeds=3),
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="Does a network that recognises a counter or stack language really count?",
            source="It is often said that LSTMs count and GRUs do not, after Weiss, Goldberg and "
            "Yahav (2018).",
            note="A model learns to tell members from near misses on short words. Automata are "
            "then extracted from it, with and without memory, and held against it on long words. "
            "It is also searched for its shortest error, and probed for the true counter or stack.",
            terms=wording.SEQUENCE_TERMS | _TERMS,
        ),
        Answer(
            title="Does the model follow a counter or a stack on 90% of the deep words?",
            metric=_DEEP,
            reaches=0.9,
            also=("holds to depth", "validation accuracy"),
        ),
        Answer(
            title="Which model follows one best?",
            metric=_DEEP,
            over=wording.OF_TRAINING,
        ),
        Answer(
            title="Does a machine with memory clearly beat every finite automaton?",
            metric="memory is chosen",
            reaches=1,
        ),
        Answer(
            title="Can the true counter or height be read from the model, better than from every "
            "control?",
            metric="probe",
            beats="control: *",
            note="What can be read from a model is not thereby used by it.",
        ),
        Table(
            title="The models against their languages",
            metrics=(
                "validation accuracy",
                "accuracy",
                "error found",
                "shortest error",
                "parameters",
            ),
            note="Validation has the lengths of training, and the accuracy is on the long words. "
            "Half of either are members. An error is given by its length.",
        ),
        Table(
            title="The extracted machines",
            metrics=("finite *", "finite, *", "chosen *", "memory *", _DEEP, "holds *"),
            note="The finite automaton is extracted without memory, and the chosen one with it. "
            "Their fidelity is on words as short as those of training. Deep words have depths from "
            "half of task.length up to it, and only the best machine's memory can tell their "
            "labels apart. Where there is no such machine or word, the agreement is 50%.",
        ),
        Table(
            title="Probes",
            metrics=("probe", "control: *"),
            note="Each figure is the R² of a linear probe for the true counter or the stack's "
            "height, on prefixes of short words. Of several counters it is the worst.",
        ),
        Curves(
            title="Agreement of the best machine with memory",
            names=("agreement by depth",),
            x="depth",
            y="agreement",
            by=wording.OF_THE_TASK,
            log_x=True,
        ),
        wording.BY_LENGTH,
    ],
)
