"""docs/reference/config.md lists what the code has, and nothing else."""

import argparse
import re
from typing import Annotated, get_args

import yaml
from pydantic import TypeAdapter

from hwsweep.cli.main import _parser
from hwsweep.study.config import Config
from hwsweep.study.figures import TARGETS
from hwsweep.study.kinds import PLATFORM_KINDS
from hwsweep.study.platform import Platform
from hwsweep.study.sections import Section
from testbed.studies import CHECKOUT

PAGE = (CHECKOUT / "docs/reference/config.md").read_text()
PLATFORMS = [f"platforms.{kind}." for kind in PLATFORM_KINDS]
# By a table's first heading, where its keys lie. A platform's kind stands in for its name.
PREFIXES = {
    "top-level key": [""],
    "key of any platform": PLATFORMS,
    "key of a CPU platform": ["platforms.cpu."],
    "key of a GPU platform": ["platforms.gpu."],
    "key of a program": ["platforms.cpu.programs."],
    "key of a platform's `slurm`": [f"{each}slurm." for each in PLATFORMS],
    "key of the top-level `slurm`": ["slurm."],
    "key of an import": ["imports."],
    "key of `columns`": ["imports.columns."],
    "key of `models`": ["models."],
    "key of a figure": ["figures."],
}


def tables():
    """Each table's rows of cells, by its first heading."""
    found = {}
    for text in re.findall(r"(?:^\|.*\n)+", PAGE, re.MULTILINE):
        header, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()
        )
        assert ("default" in header) == (header[0] in PREFIXES), header
        found[header[0]] = rows
    return found


def code_in(text):
    return re.findall(r"`([^`]+)`", text)


def listed_defaults():
    pairs = [
        (prefix + key, default)
        for heading, prefixes in PREFIXES.items()
        for keys, default, _ in tables()[heading]
        for key in code_in(keys)
        for prefix in prefixes
    ]
    assert len(dict(pairs)) == len(pairs), "A key is listed twice."
    return dict(pairs)


def sections_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [section for each in get_args(annotation) for section in sections_in(each)]


def fields_of(section, prefix=""):
    """Every key's field, by its dotted path."""
    found = {}
    if section is Platform:
        for name, kind in PLATFORM_KINDS.items():
            found |= fields_of(kind.keys.load(), f"{prefix}{name}.")
        return found
    for name, field in section.model_fields.items():
        found[prefix + name] = field
        for inner in sections_in(field.annotation):
            found |= fields_of(inner, f"{prefix}{name}.")
    return found


def command_parsers():
    actions = _parser()._actions
    return next(a.choices for a in actions if isinstance(a, argparse._SubParsersAction))


def options_of(parser):
    return {option for action in parser._actions for option in action.option_strings}


def test_it_lists_every_key_and_no_other():
    fields, listed = fields_of(Config), listed_defaults().keys()
    # A key that only holds others needs no row of its own.
    leaves = {key for key, field in fields.items() if not sections_in(field.annotation)}
    assert {"platforms.gpu.ktt.api", "platforms.cpu.programs.check.command"} <= leaves
    assert leaves - listed == set()
    assert listed - fields.keys() == set()


def test_it_gives_the_defaults_of_the_code():
    """A default in backticks is YAML. One in words is decided at run time, or there is none."""
    fields = fields_of(Config)
    # The page gives what holds without a `kind`, and without an entry under `peak`.
    apart = {"platforms.gpu.kind", "models.peak.ghz"}
    for key, cell in listed_defaults().items():
        field = fields[key]
        if key in apart:
            continue
        assert (cell == "required") == field.is_required(), key
        default = field.get_default(call_default_factory=True)
        if field.is_required() or default in (None, (), {}) or isinstance(default, Section):
            assert not re.fullmatch(r"`[^`]+`", cell), key
        else:
            assert re.fullmatch(r"`[^`]+`", cell), key
            adapter = TypeAdapter(Annotated[field.annotation, field])
            assert adapter.validate_python(yaml.safe_load(cell.strip("`"))) == default, key


def test_it_lists_every_command_and_no_other():
    rows = {code_in(row[0])[0].split()[1]: " ".join(row) for row in tables()["command"]}
    parsers = command_parsers()
    assert rows.keys() == parsers.keys()
    for name, text in rows.items():
        assert set(re.findall(r"(?<=[ `])--?[a-z][a-z-]*", text)) <= options_of(parsers[name])


def test_it_lists_every_option_of_run_and_no_other():
    listed = {code_in(option)[0].split()[0] for option, _ in tables()["option of `run`"]}
    assert listed == options_of(command_parsers()["run"]) - {"-h", "--help", "-C"}


def test_it_lists_every_target_and_no_other():
    # The Snakefile's own rules are the targets. Those that it includes make files.
    rules = set(re.findall(r"^rule (\w+):", (CHECKOUT / "Snakefile").read_text(), re.MULTILINE))
    assert {code_in(target)[0] for target, _ in tables()["target"]} == rules >= set(TARGETS)
