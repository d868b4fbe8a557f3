"""Every kernel that can be launched compiles to a cubin that fits its GPU."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kernel_fixtures import needs_triton

pytestmark = needs_triton

ARCHES = (80, 90)
KERNELS = {
    "adamw": {"sum_squares", "prepare", "update"},
    "attention": {"turn", "forward", "backward_queries", "backward_keys"},
    "matrix_state": {"forward", "backward"},
    "block": {"project", "project_back", "finish", "finish_back"},
    "recurrence": {"forward", "backward"},
    "team": {"forward", "backward"},
    "standardize": {"forward", "backward"},
}


def compile_for(arch):
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    command = [sys.executable, Path(__file__).with_name("kernel_compilation.py"), str(arch)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def compilations():
    with ThreadPoolExecutor() as pool:
        return dict(zip(ARCHES, pool.map(compile_for, ARCHES), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHES)
def test_every_configuration_compiles_within_shared_memory(compilations, arch):
    done = compilations[arch]
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)

    names = [kernel["name"].split(".") for kernel in report["kernels"]]
    assert {op: {n[-1] for n in names if op in n} for op in KERNELS} == KERNELS
    assert all(kernel["cubin"] > 0 for kernel in report["kernels"])
    assert [kernel for kernel in report["kernels"] if kernel["shared"] > report["limit"]] == []
    # Other lengths and batches need no other kernel, so none is compiled during a graph capture.
    assert len(set(report["counts"])) == 1


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHES)
def test_the_compiler_keeps_a_teams_exchange_between_its_barriers(compilations, arch):
    kernels = json.loads(compilations[arch].stdout)["kernels"]
    orders = [kernel["order"] for kernel in kernels if ".team." in kernel["name"]]
    assert len(orders) == 2
    for order in orders:
        assert re.match(r"acquire acquire barrier cg (store )+barrier release", order), order
