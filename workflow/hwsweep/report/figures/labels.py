"""Fitting names and titles into the room that a figure has for them."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from os.path import commonprefix

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

FONT = "DejaVu Sans"
# The least type, in points.
SMALL = 6
# Where a line may end, from the most natural place to the least.
_BREAKS = (r"(?<=[/ ])|(?<=::)", r"(?<=[-_,<(=])", "")


@lru_cache(maxsize=4096)
def text_inches(text: str, size: float = 7) -> float:
    """The width of its longest line, in type of that many points."""
    font = FontProperties(family=FONT, size=size)
    measure = text_to_path.get_text_width_height_descent
    return max(float(measure(line, font, False)[0]) for line in text.split("\n")) / 72


def wrapped(text: str, inches: float, size: float = 7) -> str:
    """On as many lines as it needs. They end at a slash or a space where that is enough."""

    def pieces(part: str, level: int) -> list[str]:
        if level == len(_BREAKS) or text_inches(part.rstrip(), size) <= inches:
            return [part]
        parts = filter(None, re.split(_BREAKS[level], part))
        return [piece for each in parts for piece in pieces(each, level + 1)]

    lines = [""]
    for piece in pieces(" ".join(text.split()), 0):
        if lines[-1] and text_inches((lines[-1] + piece).rstrip(), size) > inches:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def wrapped_titles(names: Iterable[object], inches: float, size: float = 7) -> list[str]:
    """Only a name of over about three lines, as a C++ template's may be, loses its middle."""
    longest = int(2.6 * inches / text_inches("n", size))
    return [wrapped(name, inches, size) for name in distinct(names, longest)]


def shortened(name: object, longest: int = 30) -> str:
    """Both ends, since C++ names often differ only at the last."""
    text = " ".join(str(name).split())
    if len(text) > longest:
        text = f"{text[: longest // 2 - 1]}…{text[-(longest // 2) :]}"
    # A legend may leave out what starts with an underscore.
    return f" {text}" if text.startswith("_") else text


def distinct(names: Iterable[object], longest: int = 30) -> list[str]:
    """Shortened, but around where they differ if they would otherwise read alike."""
    texts = [str(name) for name in names]
    short = [shortened(text, longest) for text in texts]
    for label, count in Counter(short).items():
        places = [place for place, each in enumerate(short) if each == label] * (count > 1)
        start = max(len(commonprefix([texts[place] for place in places])) - 2, 0)  # noqa: RUF071
        for place in places:
            text, head = texts[place], longest // 3
            short[place] = shortened(
                f"{text[:head]}…{text[start:]}" if start > head else text, longest + 8
            )
    repeated = Counter(short)
    return [f"{each} #{n}" if repeated[each] > 1 else each for n, each in enumerate(short, 1)]
