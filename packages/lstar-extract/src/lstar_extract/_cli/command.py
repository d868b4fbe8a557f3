"""The command's options, and the order of its work: check everything cheap, load, extract, save."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import click

from dfa_core import AutomatonError

from .._base.errors import ExtractionError
from .._course.wording import shown
from .._probabilistic.extract import extract_probabilistic
from .._regular.extraction import extract
from .._regular.methods import resolve_method
from . import probabilistic_outputs
from .accuracy import file_accuracy
from .arguments import parse_alphabet, parse_seconds, read_target, read_words
from .display import plain_console, progress_display, show_example, show_result, show_words
from .models import TextOptions, find_model
from .outputs import check_folder, folder_after_failure, write_outputs
from .signals import stopping_early, uninterrupted

_EXAMPLES = """\b
Examples:
  lstar-extract ./my-bert --alphabet 0,1 --accept LABEL_1 --target '(10)*'
  lstar-extract rules:label_words --alphabet a,b --words words.csv
  lstar-extract distilbert/distilbert-base-uncased-finetuned-sst-2-english \\
      --alphabet good,bad,not,but
  lstar-extract distilbert/distilgpt2 --alphabet good,bad,not --cache answers.db \\
      --template 'Review: {}. Sentiment:' --answers positive,negative
  lstar-extract distilbert/distilgpt2 --probabilistic --alphabet one,two,three \\
      --prompt 'Count with me:' --end .
"""
_REPORTED = (
    *("words", "test_words", "word_column", "label_column", "header"),
    *(
        "accept",
        "target",
        "separator",
        "template",
        "answers",
        "cache",
        "prompt",
        "end",
        "max_length",
    ),
)
_OF_LABELS = ("method", "accept", "target", "template", "answers", "empty_label")
_OF_PROBABILITIES = ("prompt", "end", "max_length")


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ExtractionError, AutomatonError) as error:
            raise click.ClickException(shown(error)) from error


@click.command(
    "lstar-extract",
    cls=_Command,
    epilog=_EXAMPLES,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.argument("model")
@click.option("--alphabet", required=True, metavar="A,B,C", help="The symbols, as one CSV row.")
@click.option("--words", metavar="FILE", help="Typical words, labelled or not; else random ones.")
@click.option(
    "--test-words", metavar="FILE", help="The words to measure on; else a fifth of --words."
)
@click.option("--word-column", metavar="NAME|N", help="The word files' column of words, from 1.")
@click.option("--label-column", metavar="NAME|N", help="Their column of labels, or 'none'.")
@click.option(
    "--header/--no-header", default=None, help="Whether they have a header; else it is found."
)
@click.option("--cache", metavar="FILE", help="Keeps the model's answers, for this and later runs.")
@click.option("--out", default="extraction", metavar="DIR", help="The folder for the results.")
@click.option(
    "--method", default="auto", metavar="M", help="auto, direct, passive, surrogate or whitebox."
)
@click.option("--accept", metavar="LABEL", help="The label that means acceptance, to get a DFA.")
@click.option("--target", metavar="REGEX|FILE", help="The intended language, to compare with.")
@click.option(
    "--separator",
    metavar="S",
    help="The text between symbols, for the tokenizer (by default a space) and in the word file.",
)
@click.option("--template", metavar="TEXT", help="The text around the word, which {} stands for.")
@click.option(
    "--answers", metavar="A,B", help="For a causal language model: the next tokens to choose from."
)
@click.option("--empty-label", metavar="LABEL", help="The empty word's label, if the model fails.")
@click.option(
    "--probabilistic", is_flag=True, help="Extract a language model's next-symbol probabilities."
)
@click.option(
    "--prompt",
    metavar="TEXT",
    help="For a Hugging Face model with --probabilistic: the text before every word.",
)
@click.option(
    "--end",
    metavar="TEXT",
    help="For a Hugging Face model with --probabilistic: the token that ends a word.",
)
@click.option(
    "--max-length",
    type=click.IntRange(1),
    metavar="N",
    help="For a Hugging Face model with --probabilistic: the most symbols of a word; else 16.",
)
@click.option(
    "--max-states", type=click.IntRange(1), metavar="N", help="The most states of the automaton."
)
@click.option(
    "--max-queries", type=click.IntRange(1), metavar="N", help="The most words to ask the model."
)
@click.option("--time-limit", default="60", metavar="S", help="Seconds, or 'none'.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="The seed of all random choices."
)
@click.option("--device", metavar="D", help="cpu, cuda, cuda:1...; by default a GPU if present.")
@click.version_option(package_name="lstar-extract")
def main(model: str, alphabet: str, out: str, probabilistic: bool, **options: Any) -> None:
    """Extract a finite automaton from MODEL, and measure how faithful it is.

    MODEL is a Hugging Face sequence classifier or, with --answers or --probabilistic, causal
    language model, by hub name or folder. Or it is module:name, a batched function or an adapter
    in a Python module found from the working directory.

    The folder gets result.json, automaton.json, pictures and report.html. Ctrl-C or SIGTERM stops
    early and keeps the best automaton so far, and so does a failure of the model.
    """
    _refuse_misplaced(probabilistic)
    symbols, folder = parse_alphabet(alphabet), Path(out).expanduser()
    limits = {name: options[name] for name in ("max_states", "max_queries", "seed")}
    limits["time_limit"] = parse_seconds(options["time_limit"])
    method, accept = resolve_method(options["method"]), options["accept"]
    words, labels = read_words(options["words"], symbols, options)
    test_words, test_labels = read_words(options["test_words"], symbols, options)
    target = read_target(options["target"], symbols)
    check_folder(folder)

    errors = plain_console(stderr=True)
    show_words(errors, options["words"], symbols, words, labels)
    show_words(errors, options["test_words"], symbols, test_words, test_labels)
    errors.print(shown(f"Loading {model}"))
    text_options = TextOptions(*(options[f.name] for f in fields(TextOptions)))
    adapter = find_model(model, text_options, symbols if probabilistic else None)
    show_example(errors, adapter, symbols, words)
    failure = None
    of_labels = partial(extract, method=method, accept=accept, target=target)
    run: Callable[..., Any] = extract_probabilistic if probabilistic else of_labels
    try:
        display = progress_display(errors, limits["time_limit"], limits["max_queries"])
        with stopping_early(), display as progress:
            result = run(
                adapter,
                symbols,
                words=words,
                test_words=test_words,
                progress=progress,
                **limits,
                cache=options["cache"],
            )
    except ExtractionError as error:
        if error.result is None:
            raise
        failure, result, folder = error, error.result, folder_after_failure(folder)

    with uninterrupted():
        errors.print(shown(f"Writing to {folder}"))
        given = {name: options[name] for name in _REPORTED} | limits
        settings = ", ".join(
            f"{key}={value!r}" for key, value in given.items() if value is not None
        )
        facts = {"Model": model, "Settings": settings}
        if probabilistic:
            written = probabilistic_outputs.write_outputs(folder, result, facts)
        else:
            labelled = (words, labels) if test_words is None else (test_words, test_labels)
            result, rates = file_accuracy(result, adapter, accept, *labelled)
            written = write_outputs(folder, result, facts, rates)
    show_result(result, {} if probabilistic else rates, written)
    if failure:
        raise ExtractionError(f"{failure} The result so far is in {folder}.") from failure


def _refuse_misplaced(probabilistic: bool) -> None:
    source = click.get_current_context().get_parameter_source
    for name in _OF_LABELS if probabilistic else _OF_PROBABILITIES:
        if source(name) is not click.core.ParameterSource.DEFAULT:
            need = "is for models that label words, not for" if probabilistic else "needs"
            raise ExtractionError(f"--{name.replace('_', '-')} {need} --probabilistic.")
