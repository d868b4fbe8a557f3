"""`python -m dfa_experiments` is the `experiments` command."""

from dfa_experiments._cli.command import main

if __name__ == "__main__":
    main(prog_name="experiments")
