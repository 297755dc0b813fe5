"""The names of C++ and Cython functions, short enough for a heading."""

import re

_MOST_CHARACTERS = 80
# An operator's name comes first, since its brackets open and close nothing.
_TOKEN = re.compile(r"\boperator(?:\(\)|\[\]|[-+*/%^&|~!=<>,]+ ?| )|->|::\{lambda|\w+|.", re.DOTALL)
_NOISE = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]|(?<=\))(?: const| volatile| &&?)+")
_CYTHON = re.compile(r"(?:__pyx_fuse_[\d_]+)?__pyx_p?f_(\d.*)")
_MANGLED_START = re.compile(r"ZN?K?(?:S\w?_|St)?(?=L?\d)")
_MANGLED_PART = re.compile(r"L?(\d{1,4})")
# A template argument that was defined inside a function, after any plain types.
_MANGLED_ARGUMENT = re.compile(r"I[a-zK]*Z")
_SCOPE = re.compile(r"\w+(?:<…>)?::(?!\{|operator\(\))")


def short_name(function: str) -> str:
    """Without its return type, parameters and template arguments: `each<…>`.

    A template that was given a lambda also names the lambda's function, as in `each<…> in update`,
    since a library's loops may all be one template on one line.
    """
    is_mangled = function.startswith("_Z")
    name, owner = _mangled(function) if is_mangled else _outermost(_NOISE.sub("", function))
    if owner:
        name = f"{without_scopes(name)} in {_last_two(owner)}"
    elif cython := _CYTHON.fullmatch(name):
        name = _cython_name(cython[1])
    return name if len(name) <= _MOST_CHARACTERS else "…" + name[1 - _MOST_CHARACTERS :]


def without_scopes(name: str) -> str:
    """A short name without its namespaces and classes."""
    return _SCOPE.sub("", name)


def _last_two(name: str) -> str:
    return "::".join(name.replace("<…>", "").split("::")[-2:])


def _outermost(function: str) -> tuple[str, str | None]:
    """And the function that wrote the first lambda in its brackets, which is the innermost."""
    # The name being read at each depth of brackets.
    names, owner = [""], None
    for token in _TOKEN.findall(function):
        if token in ("<", "("):
            names[-1] += "<…>" * (token == "<")
            names.append("")
        elif token in (">", ")") and len(names) > 1:
            names.pop()
        elif token == " " and "(" in function and "operator " not in names[-1]:
            # What came before was a return type, or another argument.
            names[-1] = ""
        else:
            if token == "::{lambda" and len(names) > 1:
                owner = owner or names[-1]
            names[-1] += token
    return names[0], owner


def _mangled(symbol: str) -> tuple[str, str | None]:
    """As `_outermost`, for the symbols that binutils gives up on, such as many of PyTorch's."""
    names, at = [], 0
    # Z starts the name of a function, and each of its parts has its length before it.
    while start := _MANGLED_START.search(symbol, at):
        name, at = "", start.end()
        while length := _MANGLED_PART.match(symbol, at):
            at = length.end() + int(length[1])
            name = symbol[length.end() : at]
        names.append(name + "<…>" * symbol.startswith("I", at))
        if not _MANGLED_ARGUMENT.match(symbol, at):
            break
    has_lambda = len(names) > 1 and "Ul" in symbol[at:]
    return names[0] if names else symbol, names[-1] if has_lambda else None


def _cython_name(rest: str) -> str:
    """`7sklearn_5_loss_12loss` is `_loss::loss`. A scope has its length before it."""
    scope = ""
    while length := re.match(r"\d{1,3}", rest):
        end = length.end() + int(length[0])
        # A function's number only counts the functions, and may look like the length of a word.
        is_word = rest[length.end() :][:1].islower() and rest[end + 1 : end + 2].islower()
        if rest[end : end + 1] != "_" or is_word:
            rest = rest[length.end() :]
            break
        scope, rest = rest[length.end() : end] + "::", rest[end + 1 :]
    return scope + rest
