"""C++ function names, short enough for a heading."""

import re

_MOST_CHARACTERS = 100
# An operator's name comes first, since its brackets open and close nothing.
_TOKEN = re.compile(r"\boperator(?:\(\)|\[\]|[-+*/%^&|~!=<>,]+ ?| )|->|.", re.DOTALL)
_NOISE = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]|(?<=\))(?: const| volatile| &&?)+")


def short_name(function: str) -> str:
    """Without its return type, parameters and template arguments: `each<…>`."""
    name, depth = "", 0
    for token in _TOKEN.findall(_NOISE.sub("", function)):
        if token in ("<", "("):
            name += "<…>" * (token == "<" and not depth)
            depth += 1
        elif depth:
            depth -= token in (">", ")")
        elif token == " " and "(" in function and "operator " not in name:
            # What came before was the return type.
            name = ""
        else:
            name += token
    return name if len(name) <= _MOST_CHARACTERS else "…" + name[1 - _MOST_CHARACTERS :]
