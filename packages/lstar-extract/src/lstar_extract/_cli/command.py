"""The command's options, and the order of its work: check everything cheap, load, extract, save."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from dfa_core import AutomatonError

from .._audit.verdict import Verdict
from .._audit.verify import verify
from .._base.codes import Codec
from .._base.errors import ExtractionError
from .._course.wording import shown
from .._extract import extract
from .._probabilistic.extract import extract_probabilistic
from .._regular.methods import resolve_method
from .accuracy import file_accuracy
from .display import plain_console, progress_display, show_example, show_result, show_words
from .inputs import find_model, parse_row, parse_seconds, read_target, read_words
from .outputs import check_folder, folder_after_failure, write_outputs

_EXAMPLES = """\b
Examples:
  lstar-extract ./my-bert --alphabet 0,1 --accept LABEL_1 --target '(10)*'
  lstar-extract rules:label_words --alphabet a,b --words words.csv
  lstar-extract net:adapter --alphabet '(,)' --words words.txt --memory
  lstar-extract net:adapter --alphabet '(,)' --verify rules.py:balanced
  lstar-extract distilbert/distilbert-base-uncased-finetuned-sst-2-english \\
      --alphabet good,bad,not,but
  lstar-extract distilbert/distilgpt2 --alphabet good,bad,not --cache answers.db \\
      --template 'Review: {}. Sentiment:' --answers positive,negative
  lstar-extract distilbert/distilgpt2 --probabilistic --alphabet one,two,three \\
      --prompt 'Count with me:' --end .
"""
_WORD_FILES = ("words", "test_words", "longer_words")
_OF_LABELS = ("accept", "template", "answers", "empty_label")
_OF_LEARNING = ("test_words", "max_states")
# The options that only some of the three jobs take, by the flag that asks for the job.
_JOBS = {
    "": (*_OF_LABELS, *_OF_LEARNING, "method", "memory", "target", "longer_words"),
    "--probabilistic": (*_OF_LEARNING, "probabilistic", "prompt", "end", "max_length"),
    "--verify": (*_OF_LABELS, "verify", "relation", "max_length"),
}
_UNREPORTED = ("method", "device", "probabilistic")  # they show, or change no result
_COUNTEREXAMPLE, _UNFINISHED = 3, 4


def _option(flag: str, metavar: str | None, text: str, **more: Any) -> click.Option:
    return click.Option([flag], metavar=metavar, help=text, **more)


_count = partial(_option, type=click.IntRange(1))
_OPTIONS: list[click.Parameter] = [
    click.Argument(["model"]),
    _option("--alphabet", "A,B,C", "The symbols, as one CSV row.", required=True),
    _option("--words", "FILE", "Typical words, labelled or not; else random ones."),
    _option("--test-words", "FILE", "The words to measure on; else a fifth of --words."),
    _option("--longer-words", "FILE", "Longer words to measure on; else some are made."),
    _option("--word-column", "NAME|N", "The word files' column of words, from 1."),
    _option("--label-column", "NAME|N", "Their column of labels, or 'none'."),
    _option("--header/--no-header", None, "Whether they have one; else it is found.", default=None),
    _option("--cache", "FILE", "Keeps the model's answers, for this and later runs."),
    _option("--name", "NAME", "Vouches for the model's code, so that the cache is trusted."),
    _option("--out", "DIR", "The folder for the results; else extraction or verification."),
    _option("--method", "M", "auto, direct, passive, surrogate or whitebox.", default="auto"),
    _option("--accept", "LABEL", "The label that means acceptance, to get a DFA."),
    _option("--memory", None, "Let counters and a stack compete.", is_flag=True, default=None),
    _option("--target", "SPEC", "The intended language: a regex, a file or FILE.py:NAME."),
    _option("--verify", "SPEC", "Extract nothing, but search for errors against this language."),
    _option("--relation", "R", "With that: equal, or subset or superset of it.", default="equal"),
    _option("--separator", "S", "The text between symbols, in word files and for the tokenizer."),
    _option("--template", "TEXT", "The text around the word, which {} stands for."),
    _option("--answers", "A,B", "For a causal language model: the next tokens to choose from."),
    _option("--empty-label", "LABEL", "The empty word's label, if the model fails."),
    _option("--probabilistic", None, "Extract next-symbol probabilities.", is_flag=True),
    _option("--prompt", "TEXT", "With that, what a Hugging Face model reads before every word."),
    _option("--end", "TEXT", "A token that ends its words. May be repeated.", multiple=True),
    _count("--max-length", "N", "The most symbols of a word; else 16, or 128 with --verify."),
    _count("--max-states", "N", "The most states of the automaton."),
    _count("--max-queries", "N", "The most words to ask the model."),
    _option("--time-limit", "S", "Seconds, or 'none'.", default="60"),
    _option("--seed", "N", "The seed of all random choices.", type=click.IntRange(0), default=0),
    _option("--device", "D", "cpu, cuda, cuda:1...; by default a GPU if present."),
]


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ExtractionError, AutomatonError) as error:
            raise click.ClickException(shown(error)) from error


@click.command(
    "lstar-extract",
    cls=_Command,
    params=_OPTIONS,
    epilog=_EXAMPLES,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="lstar-extract")
def main(model: str, alphabet: str, out: str | None, **options: Any) -> None:
    """Extract a finite automaton from MODEL, and measure how faithful it is.

    MODEL is a Hugging Face sequence classifier or, with --answers or --probabilistic, causal
    language model, by hub name or folder. Or it is module:name, a batched function or an adapter
    in a Python module found from the working directory.

    The folder gets result.json, automaton.json, pictures and report.html. Ctrl-C or SIGTERM stops
    early and keeps the best automaton so far, and so does a failure of the model.

    With --verify it gets result.json and report.html. The exit status is then 0 if no error was
    found, 3 if one was, and 4 if the search was interrupted before it found any.
    """
    job = "--probabilistic" * options["probabilistic"] or "--verify" * (
        options["verify"] is not None
    )
    _refuse_misplaced(job)
    symbols = Codec(parse_row(alphabet, "--alphabet", "symbol")).alphabet
    options |= {"time_limit": parse_seconds(options["time_limit"]), "end": options["end"] or None}
    settings = {k: options[k] for k in ("max_states", "max_queries", "time_limit", "seed", "cache")}
    run: Callable[..., Any] = extract_probabilistic
    if job == "--verify":
        specification = read_target(options["verify"], symbols, "specification")
        del settings["max_states"]
        settings |= {key: options[key] for key in ("relation", "max_length", "accept")}
        run = partial(_verify, specification)
    elif not job:
        method, target = resolve_method(options["method"]), read_target(options["target"], symbols)
        settings |= {"accept": options["accept"], "memory": bool(options["memory"])}
        run = partial(extract, method=method, target=target)
    files = {
        k: read_words(options[k], symbols, options) for k in _WORD_FILES if options[k] is not None
    }
    inputs = {name: options[name] for name in (*_WORD_FILES, "target", "verify", "cache")}
    out = out or ("verification" if job == "--verify" else "extraction")
    check_folder(folder := Path(out).expanduser(), inputs)

    errors = plain_console(stderr=True)
    for name, (words, labels) in files.items():
        show_words(errors, options[name], symbols, words, labels)
        settings[name] = words
    errors.print(shown(f"Loading {model}"))
    adapter, failure = find_model(model, symbols, options), None
    show_example(errors, adapter, symbols, settings.get("words"))
    try:
        # Schedulers end a job with SIGTERM, which so acts as Ctrl-C does.
        heeded = [signal.SIGINT] * (signal.getsignal(signal.SIGINT) != signal.SIG_IGN)
        with (
            _handled(signal.default_int_handler, signal.SIGTERM, *heeded),
            progress_display(errors, options["time_limit"], options["max_queries"]) as progress,
        ):
            result = run(adapter, symbols, progress=progress, **settings)
    except ExtractionError as error:
        if error.result is None:
            raise
        failure, result, folder = error, error.result, folder_after_failure(folder, inputs)

    with _handled(signal.SIG_IGN, signal.SIGINT, signal.SIGTERM):
        errors.print(shown(f"Writing to {folder}"))
        labelled = files.get("test_words") or files.get("words") or ([], None)
        result, rates = file_accuracy(result, adapter, options["accept"], *labelled)
        unreported = {*_UNREPORTED, *_misplaced(job)}
        names = (option.name for option in _OPTIONS if option.name not in unreported)
        given = (f"{k}={options[k]!r}" for k in names if k in options and options[k] is not None)
        facts = {"Model": model, "Settings": ", ".join(given)}
        closing = write_outputs(folder, result, facts, rates)
    show_result(result, rates, closing)
    if failure:
        raise ExtractionError(f"{failure} The result so far is in {folder}.") from failure
    if isinstance(result, Verdict):
        unfinished = _UNFINISHED * (result.stop_reason == "interrupted")
        click.get_current_context().exit(_COUNTEREXAMPLE if result.counterexamples else unfinished)


def _verify(specification: Any, model: Any, alphabet: Any, **settings: Any) -> Verdict:
    return verify(model, specification, alphabet, **settings)


def _misplaced(job: str) -> list[str]:
    return [name for names in _JOBS.values() for name in names if name not in _JOBS[job]]


def _refuse_misplaced(job: str) -> None:
    source = click.get_current_context().get_parameter_source
    for name in _misplaced(job):
        if source(name) is not click.core.ParameterSource.DEFAULT:
            flags = " or ".join(flag for flag, names in _JOBS.items() if name in names)
            need = f"does not go with {job}" if job else f"needs {flags}"
            raise ExtractionError(f"--{name.replace('_', '-')} {need}.")


@contextmanager
def _handled(handler: Any, *numbers: signal.Signals) -> Iterator[None]:
    allowed = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in numbers if allowed}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, previous or signal.SIG_DFL)  # None: set outside Python
