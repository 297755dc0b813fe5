"""What the name of a file in a folder or an archive says about it."""

import re

_PACKED = re.compile(r"(\.(gz|bz2|xz|tar|tgz|zip|7z))+$", re.IGNORECASE)
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
_NO_MEASUREMENT = re.compile(
    r"thumbs\.db|desktop\.ini|source\.txt|.*\.(md|pdf|png|jpe?g|gif|svg|eps|tiff?|bmp|webp)"
    # A region may well be called citation_graph.
    r"|(readme|licen[cs]e|citation)(?!.*\.(csv|tsv|json|xml|parquet|zip|7z|tar|tgz|[0-9]{3})$).*",
    re.IGNORECASE,
)


def steps(name: str) -> list[str]:
    """Some Windows programs write backslashes, and tar writes a leading ./"""
    return [step for step in re.split(r"[/\\]", name) if step not in ("", ".")]


def shown(name: str) -> str:
    """Fit for a terminal and for a column of text, whatever bytes it was made of."""
    return "".join(c if c.isprintable() else "?" for c in "/".join(steps(name)))


def leads_out(name: str) -> bool:
    return bool(_ABSOLUTE.match(name)) or ".." in steps(name)


def is_hidden(name: str) -> bool:
    return any(step.startswith(".") or step == "__MACOSX" for step in steps(name))


def is_lock(name: str) -> bool:
    """Excel keeps one beside each open workbook."""
    return name.startswith("~$")


def is_passed_over(name: str) -> bool:
    last = re.sub(r"\.(gz|bz2|xz)$", "", shown(name).rpartition("/")[2])
    return is_hidden(name) or is_lock(last) or bool(_NO_MEASUREMENT.fullmatch(last))


def order(name: str) -> tuple[list[str], str]:
    """Packing a file or a folder does not move it, so repetitions keep their numbers."""
    return [_PACKED.sub("", step) for step in steps(name)], name
