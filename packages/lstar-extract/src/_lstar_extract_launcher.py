"""Starts the command. It stands outside the package, because importing that takes a while."""

import os
import signal


def main() -> None:
    # Until there is work to keep, Ctrl-C just leaves: an import can turn it into any error.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    from lstar_extract._cli import main as command

    command()
