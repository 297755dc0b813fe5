"""What a side's name says: `DIR@PLATFORM@MEASUREMENT@PARAMETER=VALUE`, or any of those."""

from dataclasses import dataclass
from pathlib import Path

from hwsweep.errors import HwsweepError


@dataclass(frozen=True)
class SideName:
    text: str
    root: Path
    # Platforms, builds, dates and the like, which only the study can tell apart.
    words: tuple[str, ...]
    values: dict[str, str]


def is_study(folder: Path) -> bool:
    try:
        return any((folder / "config").glob("config.*"))
    except OSError:
        # A name may be longer than a path can be.
        return False


def parse_name(text: str, study: Path) -> SideName:
    """`study` is meant unless the name begins with another's folder, which may itself hold an @."""
    terms, root = text.split("@"), study
    for end in range(len(terms), 0, -1):
        if (folder := "@".join(terms[:end])) and is_study(Path(folder)):
            terms, root = terms[end:], Path(folder)
            break
    else:
        if not is_study(study):
            raise HwsweepError(
                f"'{terms[0]}' is not a study folder: it has no config/config.yaml. Name two such "
                "folders, or two platforms, builds or dates of the study that `-C DIR` names."
            )
    if not any(terms) and root is study:
        raise HwsweepError("A side's name is empty.")
    values: dict[str, str] = {}
    for name, _, value in (term.partition("=") for term in terms if "=" in term):
        if values.setdefault(name.removeprefix("param."), value) != value:
            raise HwsweepError(f"'{text}' gives two values of {name}. Keep one.")
    return SideName(text, root, tuple(term for term in terms if term and "=" not in term), values)
