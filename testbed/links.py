"""Checking the links between the manual's pages, wherever a copy of them lies."""

import re
from collections import Counter
from urllib.parse import unquote

_FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


def pages_in(root):
    return [root / "README.md", root / "CHANGELOG.md", *sorted(root.glob("docs/**/*.md"))]


def anchors_of(page):
    """As GitHub makes them from the headings."""
    seen, anchors = Counter(), set()
    for heading in re.findall(r"^#+ +(.+)$", _FENCED.sub("", page.read_text()), re.MULTILINE):
        text = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        anchor = re.sub(r"[^\w -]", "", text).replace(" ", "-")
        anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return anchors


def links_of(page):
    """Each relative link as it is written, with the file and the anchor that it leads to."""
    prose = re.sub(r"`[^`\n]*`", "", _FENCED.sub("", page.read_text()))
    for link in re.findall(r"\]\(([^)\s]+)\)", prose):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = unquote(link).partition("#")
            yield link, (page.parent / path).resolve() if path else page.resolve(), anchor


def dead_links(root):
    return [
        f"{page.relative_to(root)}: {link}"
        for page in pages_in(root)
        for link, target, anchor in links_of(page)
        if not (target.exists() and target.is_relative_to(root.resolve()))
        or (anchor and anchor not in anchors_of(target))
    ]
