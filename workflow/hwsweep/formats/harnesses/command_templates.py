"""The commands that hyperfine was given, such as `make -j {threads}`, from those that it ran."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

# A command line, and the values that were put into it.
Command = tuple[str, Mapping[str, str]]


def templates_of(commands: Sequence[Command]) -> list[str]:
    """Every command is run with each set of values, so the nth results of all sets share one."""
    earlier, scans = Counter[frozenset[tuple[str, str]]](), defaultdict(list)
    for at, (_, values) in enumerate(commands):
        key = frozenset(values.items())
        scans[frozenset(values), earlier[key]].append(at)
        earlier[key] += 1
    templates = {}
    for (names, _), members in scans.items():
        scan = [commands[at] for at in members]
        varied = sorted(name for name in names if len({values[name] for _, values in scan}) > 1)
        shared = _shared_template(scan, varied)
        for at, (line, values) in zip(members, scan, strict=True):
            unplaced = {k: v for k, v in values.items() if shared is None or k not in varied}
            templates[at] = _with_placeholders(line if shared is None else shared, unplaced)
    return [templates[at] for at in range(len(commands))]


def _shared_template(scan: list[Command], names: list[str]) -> str | None:
    """Walks all the lines at once: they go on with the same character, or with their own values."""
    lines = [line for line, _ in scan]
    steps = {f"{{{name}}}": [values[name] for _, values in scan] for name in names}
    paths, seen = [("", (0,) * len(lines))], set()
    while paths:
        template, places = paths.pop()
        if places == tuple(map(len, lines)):
            return template
        character = lines[0][places[0] : places[0] + 1]
        for piece, texts in ((character, [character] * len(lines)), *steps.items()):
            ends = tuple(at + len(text) for at, text in zip(places, texts, strict=True))
            if piece and ends not in seen and all(map(str.startswith, lines, texts, places)):
                seen.add(ends)
                paths.append((template + piece, ends))
    return None


def _with_placeholders(line: str, values: Mapping[str, str]) -> str:
    """With no other line to compare, a value is placed only where it alone fits."""
    times = Counter(values.values())
    for name, value in values.items():
        edge = r"[\d.]" if value[:1].isdigit() else r"[A-Za-z{]"
        parts = re.split(rf"(?<!{edge}){re.escape(value)}(?![^\W_]|\.\d|\}})", line)
        if value and len(parts) == 2 and times[value] == 1:
            line = f"{{{name}}}".join(parts)
    return line
