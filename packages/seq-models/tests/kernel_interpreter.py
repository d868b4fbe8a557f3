"""Triton's interpreter with a thread for each program, for kernels whose programs wait."""

import inspect
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

# The interpreter patches the language that it finds among a kernel's globals.
tl = pytest.importorskip("triton.language")


def run_programs_together(monkeypatch, late=None):
    """Cooperative launches run all their programs at once. Program `late` dawdles at each store."""
    from triton.runtime import interpreter

    own, builder = threading.local(), interpreter.InterpreterBuilder
    place = property(lambda _: own.place, lambda _, value: setattr(own, "place", value))
    monkeypatch.setattr(builder, "grid_idx", place, raising=False)
    store, atomic = builder.create_masked_store, builder.create_atomic_rmw

    def slow_store(*arguments):
        time.sleep(0.005 * (own.place[0] == late))
        return store(*arguments)

    def polite_atomic(*arguments):
        time.sleep(0.001)  # a spinning thread would hog Python's lock
        return atomic(*arguments)

    launch = interpreter.GridExecutor.__call__

    def together(executor, *arguments, **options):
        if options.get("launch_cooperative_grid"):
            program, (count,) = executor.fn, executor.grid

            def one(index, values):
                own.place = (index, 0, 0)
                program(**values)

            def everyone(**values):
                if own.place[0] == 0:
                    with ThreadPoolExecutor(count) as pool:
                        list(pool.map(one, range(count), [values] * count))

            everyone.__signature__ = inspect.signature(program)
            executor.fn = everyone
        return launch(executor, *arguments, **options)

    monkeypatch.setattr(builder, "create_masked_store", slow_store)
    monkeypatch.setattr(builder, "create_atomic_rmw", polite_atomic)
    monkeypatch.setattr(interpreter.GridExecutor, "__call__", together)
