"""The benchmarks take an hour and run seldom, so a module that moves could break them unseen."""

import pkgutil
from importlib import import_module

import pytest

import benchmarks
from benchmarks.__main__ import NAMES


def test_every_benchmark_is_listed():
    found = {each.name for each in pkgutil.iter_modules(benchmarks.__path__)}
    assert {each for each in found if each.startswith("bench_")} == {f"bench_{n}" for n in NAMES}


@pytest.mark.parametrize("name", NAMES)
def test_it_imports_with_the_code_that_it_runs_in_other_processes(name):
    module = import_module(f"benchmarks.bench_{name}")
    assert callable(module.main)
    scripts = [value for value in vars(module).values() if isinstance(value, str)]
    for line in "\n".join(scripts).splitlines():
        if line.startswith("from hwsweep"):
            exec(line, {})
