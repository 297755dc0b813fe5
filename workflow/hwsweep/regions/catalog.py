"""Finding regions by name, and telling when their source has changed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.files import digest, read_user_text
from hwsweep.regions.builds import Build
from hwsweep.regions.cxx import CXX_SUFFIXES, bare_cxx, defines_region
from hwsweep.study.suite import SUITE, in_suite

BUILT_IN = Path(__file__).parent / "c"
KERNELS = Path(__file__).parent / "gpu"
OWN_SUITE = "user"
# Kept from every fit, to test the models on regions that they have never seen.
VALIDATION_SUITE = "nas"
# Regions so alike that a model which saw one has as good as seen the others.
_FAMILIES = {
    "stream": r"stream/.*",
    "matrix products": r"(.*/)?(gemm|2mm|3mm|doitgen|syrk|syr2k)",
    "matrix-vector products": r"(.*/)?(atax|bicg|gesummv|mvt)",
    "stencils": rf"(.*/)?(fdtd-2d|heat-3d|jacobi-[12]d)|{SUITE}/[23]dconv",
    "covariances": rf"{SUITE}/(correlation|covariance)",
}

_STRING_OR_COMMENT = re.compile(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|/\*.*?\*/|//(?:\\\n|[^\n])*""", re.DOTALL
)
_INCLUDE = re.compile(r'^#\s*include\s*"([^"]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Region:
    name: str
    path: Path
    # Where the paths in `flags` start.
    root: Path = field(default=Path(), kw_only=True, compare=False)
    build: Build | None = field(default=None, kw_only=True, compare=False)
    # Another of the user's files that is a region of the same name.
    namesake: Path | None = field(default=None, kw_only=True, compare=False)
    # Of a C++ file that looks like a region's helper. No wildcard selects it.
    by_name_only: bool = field(default=False, kw_only=True, compare=False)

    @property
    def is_own(self) -> bool:
        return self.name.startswith(OWN_SUITE + "/")

    @property
    def is_cxx(self) -> bool:
        return self.is_own and self.path.suffix in CXX_SUFFIXES

    @property
    def is_editable(self) -> bool:
        """Whether any of its code is the user's."""
        return self.is_own or self.build is not None

    @cached_property
    def text(self) -> str:
        """For a compiler, whose messages then name the file."""
        name = str(self.path.absolute()).replace("\\", "\\\\").replace('"', '\\"')
        return f'#line 1 "{name}"\n{self._source}\n'

    @cached_property
    def _source(self) -> str:
        """Read once, so that the digest is of the very text that is compiled."""
        return read_user_text(self.path)

    @cached_property
    def code(self) -> dict[Path, str]:
        """The file and the headers beside it that it quotes, without comments or layout."""
        code: dict[Path, str] = {}
        pending, bare = [self.path], bare_cxx if self.is_cxx else bare_code
        while pending:
            path = pending.pop().resolve()
            if path not in code:
                code[path] = bare(read_user_text(path) if code else self._source)
                pending += _headers(code[path], path.parent)
        return code

    @cached_property
    def code_digest(self) -> str:
        code = list(self.code.values())
        # The same text is another program in C++.
        return digest({"c++": code} if self.is_cxx else code)

    @property
    def source_digest(self) -> str:
        """Covers its code, and the user's other files that it is built from."""
        build = self.build
        is_current = build and build.code_digest == self.code_digest
        return build.region_source if build and is_current else self.code_digest

    def with_build(self, build: Build | None) -> Self:
        return replace(self, build=build)


def family(region: str) -> str:
    return next((name for name, kin in _FAMILIES.items() if re.fullmatch(kin, region)), region)


def is_validation(region: str) -> bool:
    return region.startswith(VALIDATION_SUITE + "/")


def bare_code(source: str) -> str:
    bare = _STRING_OR_COMMENT.sub(lambda found: " " if found[0][0] == "/" else found[0], source)
    return "\n".join(stripped for line in bare.split("\n") if (stripped := line.strip()))


def _headers(code: str, folder: Path) -> list[Path]:
    headers = []
    for name in _INCLUDE.findall(code):
        found = [path for path in (folder / name, BUILT_IN / name) if path.is_file()]
        # hwsweep.h belongs to the harness, whose protocol number stands for it.
        if found and found[0] != BUILT_IN / "hwsweep.h":
            headers.append(found[0])
    return headers


def all_regions(own_folder: Path, flags: Sequence[str] = ()) -> dict[str, Region]:
    paths = {f"{path.parent.name}/{path.stem}": path for path in sorted(BUILT_IN.glob("*/*.c"))}
    paths |= {f"{OWN_SUITE}/{path.stem}": path for path in sorted(own_folder.glob("[!.]*.c"))}
    regions = {name: Region(name, path) for name, path in paths.items()}
    linked = {Path(flag).name for flag in flags}
    for path in sorted(p for end in CXX_SUFFIXES for p in own_folder.glob(f"[!.]*{end}")):
        found = Region(f"{OWN_SUITE}/{path.stem}", path)
        other = regions.get(found.name)
        if path.name in linked or _is_helper(found):
            regions.setdefault(found.name, replace(found, by_name_only=True))
        elif other and not other.by_name_only:
            regions[found.name] = replace(other, namesake=path)
        else:
            regions[found.name] = found
    return regions


def _is_helper(found: Region) -> bool:
    try:
        return not any(map(defines_region, found.code.values()))
    except HwsweepError:
        return True


def select_regions(patterns: Sequence[str], known: Mapping[str, Region]) -> list[Region]:
    selected: dict[str, Region] = {}
    for pattern in patterns:
        matches = {
            name: region
            for name, region in known.items()
            if (name == pattern if region.by_name_only else fnmatchcase(name, pattern))
            and in_suite(name) == in_suite(pattern)
        }
        if not matches:
            raise HwsweepError(f"unknown region '{pattern}'. {_hint(pattern, known)}")
        selected |= matches
    for region in selected.values():
        if region.namesake:
            raise HwsweepError(
                f"{region.path} and {region.namesake.name} would both be {region.name}. Rename one."
            )
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", region.path.stem):
            raise HwsweepError(
                f"rename {region.path}: a region's name has only letters, digits, '.', '_' and '-'."
            )
    return list(selected.values())


@cache
def built_in_suites() -> set[str]:
    return {KERNELS.name, *(path.name for path in BUILT_IN.glob("*/"))}


def _hint(pattern: str, known: Mapping[str, Region]) -> str:
    suite, _, stem = pattern.rpartition("/")
    for name, region in known.items():
        if region.by_name_only and suite == OWN_SUITE and fnmatchcase(name, pattern):
            return f"{region.path.name} is taken for a helper. If it is a region, list {name}."
    if all(map(in_suite, known)) and not in_suite(pattern):
        return f"Only {SUITE}/* have the `target` form that `backend: openmp` runs."
    if in_suite(pattern):
        return suggestion(pattern.lower(), list(filter(in_suite, known)))
    same_stem = [name for name in known if name.endswith("/" + stem)]
    if same_stem and suite != KERNELS.name and not (suite and in_suite(same_stem[0])):
        return f"Did you mean '{same_stem[0]}'?"
    if suite == OWN_SUITE:
        return (
            f"Put it in the study folder: regions/{stem}.c or .cpp for a CPU, or "
            f"regions/{stem}.yaml and its source for a GPU."
        )
    if (
        suite
        and not any(name.startswith(f"{suite}/") for name in known)
        and suite in built_in_suites()
    ):
        return "The regions gpu/* are for a platform of `kind: gpu`, and the others for a CPU."
    suites = sorted({name.partition("/")[0] + "/*" for name in known})
    return suggestion(pattern, [*suites, *known])
