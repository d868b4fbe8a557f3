"""Starts the `experiments` command, also as `python -m dfa_experiments`."""

from dfa_experiments._cli.interrupts import leave_at_ctrl_c


def start() -> None:
    leave_at_ctrl_c()
    from dfa_experiments._cli.command import main

    main(prog_name="experiments")


if __name__ == "__main__":
    start()
