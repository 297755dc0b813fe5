"""Sharing one platform's `compiler` and `flags` between C and C++."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Literal

from hwsweep.regions.cxx import CXX_SUFFIXES

# As the compiler's -x names them.
Language = Literal["c", "c++"]
_SUFFIXES = {"c": (".c",), "c++": (*CXX_SUFFIXES, ".c++", ".C")}
_STANDARD = re.compile(r"--?std=.*")
# The next word is their value, and no input.
_WITH_A_FILE = ("-include", "-imacros", "-I", "-isystem", "-iquote", "-idirafter", "-L", "-D")
# By a part of the C compiler's name. Cray's cc goes with CC, and its c++ is the system's.
_CXX_NAMES = {
    **{"gcc": ("g++",), "clang": ("clang++",), "cc": ("CC", "c++")},
    **{"icx": ("icpx",), "icc": ("icpc",), "nvc": ("nvc++",), "pgcc": ("pgc++",)},
    **{"amdclang": ("amdclang++",), "armclang": ("armclang++",), "craycc": ("crayCC",)},
    **{"xlc": ("xlc++",), "xlc_r": ("xlc++_r",), "fcc": ("FCC",)},
    **{"mpicc": ("mpicxx", "mpic++"), "mpigcc": ("mpigxx",)},
    **{"mpiicx": ("mpiicpx",), "mpiicc": ("mpiicpc",)},
}


def cxx_commands(command: Sequence[str]) -> list[tuple[str, ...]]:
    """Those that may go with a C compiler's, the likeliest first. A C++ compiler goes with itself.

    The folder, a target before the name, a version after it, and a launcher such as ccache stay."""
    words = list(takewhile(lambda word: not word.startswith("-"), command))
    for at in reversed(range(len(words))):
        folder, slash, name = words[at].rpartition("/")
        parts = re.split(r"([-.])", name)
        for place, part in enumerate(parts):
            if part.endswith(("++", "cxx")) or any(part in each for each in _CXX_NAMES.values()):
                return [tuple(command)]
            if others := _CXX_NAMES.get(part):
                names = ("".join([*parts[:place], each, *parts[place + 1 :]]) for each in others)
                return [(*command[:at], folder + slash + n, *command[at + 1 :]) for n in names]
    return []


def for_language(words: Sequence[str], language: Language) -> list[str]:
    """Without the other language's -std=, which Clang refuses."""
    is_cxx = language == "c++"
    return [word for word in words if not _STANDARD.fullmatch(word) or ("++" in word) == is_cxx]


def split_sources(flags: Sequence[str], language: Language) -> tuple[list[str], list[str]]:
    """The sources in that language that the flags name, and the other flags."""
    sources: list[str] = []
    others: list[str] = []
    for before, flag in zip(["", *flags], flags, strict=False):
        is_input = not flag.startswith(("-", "@")) and before not in _WITH_A_FILE
        is_source = is_input and PurePath(flag).suffix in _SUFFIXES[language]
        (sources if is_source else others).append(flag)
    return sources, others


def without_sources(flags: Sequence[str]) -> list[str]:
    return split_sources(split_sources(flags, "c")[1], "c++")[1]
