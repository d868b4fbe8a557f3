"""`hatch run bench [NAME]...`: runs each `bench_NAME` module, or all, in a process of its own."""

import subprocess
import sys
from pathlib import Path


def main(names: list[str]) -> int:
    known = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    if unknown := [name for name in names if name not in known]:
        print(f"No benchmark {unknown[0]!r}. There are: {', '.join(known)}.", file=sys.stderr)
        return 2
    commands = [[sys.executable, "-m", f"benchmarks.bench_{name}"] for name in names or known]
    return max(subprocess.run(command, check=False).returncode != 0 for command in commands)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
