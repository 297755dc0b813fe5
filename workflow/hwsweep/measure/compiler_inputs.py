"""The user's files among those that the compiler and the linker say they read."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path

from hwsweep.measure.languages import Language
from hwsweep.regions.catalog import Region
from hwsweep.regions.own_files import is_file, is_installed, is_systems, name_in_study

# Makes the linker print its inputs. Its --dependency-file is too new for many clusters.
TRACE_LINKER = "-Wl,-t"
_NOT_PREPROCESSED = (".s", ".f", ".for", ".f90", ".f95", ".f03", ".f08")
# With these, the rules would go to a file.
_OWN_RULES = ("-MD", "-MMD", "-MP")
_USERS_SEARCH = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")


def preprocessor_options(options: Sequence[str]) -> list[str]:
    """Without what would disturb -E or -M."""
    kept = (each for each in options if each not in _OWN_RULES and not _is_unlisted_source(each))
    return [*kept, "-w"]


def unlisted_inputs(flags: Sequence[str]) -> list[str]:
    """Neither the rules nor the linker name a file of options, or Fortran and assembly."""
    return [f.removeprefix("@") for f in flags if f.startswith("@") or _is_unlisted_source(f)]


def _is_unlisted_source(flag: str) -> bool:
    return not flag.startswith("-") and flag.endswith(_NOT_PREPROCESSED)


def prerequisites(rules: str) -> list[list[str]]:
    """Of each rule."""
    return [
        [
            re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$")
            for word in re.findall(r"(?:\\[ \t]|[^ \t])+", line.partition(": ")[2])
        ]
        for line in rules.replace("\\\n", " ").split("\n")
    ]


def linker_inputs(trace: str) -> list[str]:
    """Linkers write a library as `FILE`, `-lNAME (FILE)`, `(FILE)MEMBER` or `FILE(MEMBER)`."""
    forms = (r"(.+)", r"-l\S+ \((.+)\)", r"\((.+)\).+", r"(?:trace: )?(.+?)(?:\([^()]+\))?")
    return [
        found[1]
        for line in trace.split("\n")
        for form in forms
        if (found := re.fullmatch(form, line))
    ]


def loaded_libraries(program: Path, root: Path) -> list[str]:
    """With those that its libraries need in turn, wherever the loader finds them."""
    listing = subprocess.run(["ldd", program], capture_output=True, cwd=root, check=False).stdout
    return re.findall(r"^\t(?:.* => )?(.*/.*) \(0x", os.fsdecode(listing), re.MULTILINE)


def users_files(
    names: Iterable[str],
    region: Region,
    commands: Mapping[Language, tuple[str, ...]],
    flags: Sequence[str],
    ours: Sequence[Path],
) -> list[str]:
    """Without the files and folders that are `ours`, or that a compiler searches by itself."""
    root, found = region.root, {}
    # A flag that spells the study's path out goes on pointing there after the study is copied.
    spelt_out = any(str(root.absolute()) in flag for flag in flags)
    for name in dict.fromkeys(names):
        path = root / name
        # An environment also brings the OpenMP runtime, but its headers only where it is asked to.
        is_theirs = is_installed if {".so", ".a", ".o"} & {*path.suffixes} else is_systems
        if not is_file(path) or is_theirs(path, root):
            continue
        real = path.resolve()
        if real.is_relative_to(root.resolve()):
            others = [each for each in ours if each.resolve().is_relative_to(root.resolve())]
        else:
            others = list(ours)
            for language, command in commands.items():
                others += _compilers_folders(command, language, os.environ.get("PATH"))
        if not any(real.is_relative_to(each.resolve()) for each in others):
            stays = spelt_out and not path.is_relative_to(region.path.parent.absolute())
            found[real] = name if stays else name_in_study(Path(name), root)
    return sorted(found.values())


@cache
def _compilers_folders(
    command: tuple[str, ...], language: Language, _path: str | None
) -> list[Path]:
    program = list(takewhile(lambda word: not word.startswith("-"), command))
    env = {name: value for name, value in os.environ.items() if name not in _USERS_SEARCH}

    def said(*options: str) -> str:
        done = subprocess.run(
            [*program, *options], capture_output=True, env=env | {"LC_ALL": "C"}, check=False
        )
        return os.fsdecode(done.stdout + done.stderr)

    search = said("-x", language, "-E", "-v", os.devnull).partition("<...> search starts here:")[2]
    folders = re.findall(r"^ (/.+)", search.partition("End of search list")[0], re.MULTILINE)
    for line in re.findall(r"^libraries: =?(.*)", said("-print-search-dirs"), re.MULTILINE):
        folders += line.split(":")
    return [Path(folder) for folder in folders if folder]
