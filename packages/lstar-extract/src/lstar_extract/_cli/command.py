"""The command's options, and the order of its work: check everything cheap, load, extract, save."""

from pathlib import Path
from typing import Any

import click

from dfa_core import AutomatonError

from .._base.errors import ExtractionError
from .._extract import extract
from .._methods import resolve_method
from .accuracy import file_accuracy
from .arguments import parse_alphabet, parse_seconds, read_target, read_words
from .display import plain_console, progress_display, show_example, show_result
from .models import find_model
from .outputs import check_folder, write_outputs

_EXAMPLES = """\b
Examples:
  lstar-extract ./my-bert --alphabet 0,1 --accept LABEL_1 --target '(10)*'
  lstar-extract rules:label_words --alphabet a,b --words words.csv
  lstar-extract distilbert/distilbert-base-uncased-finetuned-sst-2-english \\
      --alphabet good,bad,not,but
"""


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ExtractionError, AutomatonError) as error:
            raise click.ClickException(str(error)) from error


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
@click.option("--empty-label", metavar="LABEL", help="The empty word's label, if the model fails.")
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
def main(model: str, alphabet: str, out: str, **options: Any) -> None:
    """Extract a finite automaton from MODEL, and measure how faithful it is.

    MODEL is a Hugging Face sequence classifier, by hub name or folder, or module:name, a
    batched function or an adapter in a Python module found from the working directory.

    The folder gets automaton.json, .dot and .svg, and report.html. Ctrl-C stops early and keeps
    the best automaton so far.
    """
    symbols, folder = parse_alphabet(alphabet), Path(out).expanduser()
    limits = {name: options[name] for name in ("max_states", "max_queries", "seed")}
    limits["time_limit"] = parse_seconds(options["time_limit"])
    method, accept = resolve_method(options["method"]), options["accept"]
    words, labels = read_words(options["words"], symbols, options["separator"])
    target = read_target(options["target"], symbols)
    check_folder(folder)

    errors = plain_console(stderr=True)
    errors.print(f"Loading {model}")
    adapter = find_model(model, options["separator"], options["empty_label"], options["device"])
    show_example(errors, adapter, symbols, words)
    with progress_display(errors, limits["time_limit"], limits["max_queries"]) as progress:
        result = extract(
            adapter,
            symbols,
            words=words,
            method=method,
            accept=accept,
            target=target,
            progress=progress,
            **limits,
        )

    errors.print(f"Writing to {folder}")
    result, rates = file_accuracy(result, adapter, accept, words, labels)
    given = {name: options[name] for name in ("words", "accept", "target", "separator")} | limits
    settings = ", ".join(f"{name}={value!r}" for name, value in given.items() if value is not None)
    files = write_outputs(folder, result, model, {"Model": model, "Settings": settings}, rates)
    show_result(result, rates, files)
