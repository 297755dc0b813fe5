"""From a config file, however it was saved, to a validated Config."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hwsweep.errors import HwsweepError
from hwsweep.files import read_user_text
from hwsweep.study.config import MAX_PLATFORMS, Config
from hwsweep.study.sections import Section

S = TypeVar("S", bound=Section)
_MOST_KEYS = 1000
_FILE_NAMES = ("config.yaml", "config.yml", "config.json")
# What word processors and web pages put in place of plain characters.
_TYPOGRAPHY = str.maketrans(
    {0x200B: None, 0xFEFF: None, 0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"'}
)


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert: YAML reads 010 as 8 and 1:30 as 90."""

    yaml_implicit_resolvers: ClassVar[dict[str, list[Any]]] = {  # type: ignore[misc]
        first: [entry for entry in entries if entry[0].endswith((":null", ":merge"))]
        for first, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        # As it reads, since reading the rest would take many seconds.
        if isinstance(parent, yaml.MappingNode) and len(parent.value) >= _MOST_KEYS:
            raise ValueError(
                f"from line {parent.start_mark.line + 1} on there are more keys than the limit of "
                f"{_MOST_KEYS:,}. A study has at most {MAX_PLATFORMS} platforms"
            )
        return super().compose_node(parent, index)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        _unique_keys((str(key.value), None) for key, _ in node.value)
        return node


def _unique_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key '{key}' is given twice. Keep one")
        mapping[key] = value
    return mapping


def find_config(root: Path) -> Path:
    found = [path for name in _FILE_NAMES if (path := root / "config" / name).exists()]
    if not found:
        raise HwsweepError(
            f"There is no config/config.yaml in {root.absolute()}. "
            "Create a study with `hwsweep init DIR`, or name one with `-C DIR`."
        )
    if len(found) > 1:
        raise HwsweepError(f"Both {found[0]} and {found[1]} exist. Keep one.")
    return found[0]


def load_config(path: Path, overrides: dict[str, Any] | None = None) -> Config:
    content = _parse(path)
    if not isinstance(content, dict):
        raise HwsweepError(f"{path} should hold keys and values, with `platforms:` or `imports:`.")
    return _validated(path, Config, _merged(content, overrides or {}))


def load_section(path: Path, section: type[S]) -> S:
    """Another of a user's YAML files, read as the config is."""
    return _validated(path, section, _parse(path))


def _validated(path: Path, section: type[S], content: Any) -> S:
    try:
        return section.model_validate(content)
    except ValidationError as error:
        raise HwsweepError(f"{path}: {explain(error.errors()[0])}") from None


def _parse(path: Path) -> Any:
    text = read_user_text(path).translate(_TYPOGRAPHY)
    try:
        try:
            return json.loads(text, object_pairs_hook=_unique_keys)
        except json.JSONDecodeError:
            # The JSON that people write, with comments or trailing commas, is mostly YAML.
            text = re.sub(r"^\s*//.*$", "", text, flags=re.MULTILINE).expandtabs(8)
            return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise HwsweepError(
            f"{path}{line}: {error.problem}. Check the indentation, brackets and quotes there; "
            "a value needs quotes if it starts with * or {, or has braces inside [ ] or { }, as "
            'in files: "{region}_t{threads}.txt".'
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise HwsweepError(f"{path}: {str(error).splitlines()[0]}.") from None


def _merged(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overrides.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if nested else value
    return merged


def explain(error: ErrorDetails) -> str:
    keys = [key for key in error["loc"] if isinstance(key, str) and key != "[key]"]
    place = ".".join(keys).replace("repetitions.max", "repetitions")
    if error["type"] == "missing":
        problem = "this key is required"
    elif error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "too_short":
        problem = "should have at least one entry"
    elif error["type"] in ("model_type", "dict_type"):
        problem = "should hold indented `key: value` lines"
    else:
        given = error["input"]
        shown = "a list or mapping" if isinstance(given, list | dict) else repr(given)[:60]
        problem = f"{error['msg'].removeprefix('Input ')}, not {shown}"
    sentence = f"{place}: {problem}" if place else problem
    return sentence if sentence.endswith((".", "?")) else sentence + "."
