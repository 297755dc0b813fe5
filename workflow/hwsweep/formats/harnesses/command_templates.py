"""The commands that hyperfine was given, such as `make -j {threads}`, from those that it ran."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

# A command line, and the values that were put into it.
Command = tuple[str, Mapping[str, str]]

_CANDIDATES = 100


def templates_of(commands: Sequence[Command]) -> list[str]:
    """Every command is run with each set of values, so the nth results of all sets share one."""
    earlier, scans = Counter[frozenset[tuple[str, str]]](), defaultdict(list)
    for at, (_, values) in enumerate(commands):
        key = frozenset(values.items())
        scans[frozenset(values), earlier[key]].append(at)
        earlier[key] += 1
    templates: dict[int, str] = {}
    for (names, _), members in scans.items():
        scan = [commands[at] for at in members]
        varied = sorted(name for name in names if len({values[name] for _, values in scan}) > 1)
        if (shared := _shared_template(scan, varied)) is None:
            templates |= dict(zip(members, _one_by_one(scan), strict=True))
        else:
            fixed = {name: value for name, value in scan[0][1].items() if name not in varied}
            templates |= dict.fromkeys(members, _with_placeholders(shared, fixed))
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


def _one_by_one(scan: list[Command]) -> list[str]:
    """For a file that was merged from several. Each line gets the commonest template that fits."""
    own = [_with_placeholders(line, values) for line, values in scan]
    likely = [template for template, _ in Counter(own).most_common(_CANDIDATES)]
    return [
        next((each for each in likely if _filled(each, values) == line), template)
        for template, (line, values) in zip(own, scan, strict=True)
    ]


def _filled(template: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\{([^{}]*)\}", lambda found: values.get(found[1], found[0]), template)


def _with_placeholders(line: str, values: Mapping[str, str]) -> str:
    """With no other line to compare, a value is placed only where it alone fits."""
    times = Counter(values.values())
    for name, value in values.items():
        edge = r"[\d.]" if value[:1].isdigit() else r"[A-Za-z{]"
        parts = re.split(rf"(?<!{edge}){re.escape(value)}(?![^\W_]|\.\d|\}})", line)
        if value and len(parts) == 2 and times[value] == 1:
            line = f"{{{name}}}".join(parts)
    return line
