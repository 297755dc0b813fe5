"""What a C++ source's text tells: its code without comments, and whether it is a region."""

import re

CXX_SUFFIXES = (".cpp", ".cc", ".cxx")
# Names and numbers are taken whole, so that neither the R of FOR"(" starts a raw string nor the '
# of 1'000 a character.
_TOKEN = re.compile(
    r"""(?P<raw>(?:u8|[uUL])?R"(?P<mark>[^\s()\\]{0,16})\(.*?\)(?P=mark)")"""
    r"""|\d(?:'?[\w.])*|\w+"""
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"""|(?P<comment>/\*.*?\*/|//(?:\\\n|[^\n])*)""",
    re.DOTALL,
)
_DEFINITION = re.compile(r"\bregion_(setup|run)\s*\([^()]*\)[^;(){}]*\{")


def bare_cxx(source: str) -> str:
    """Without comments or layout. Within a string, line ends and indentation are code."""

    def bare(token: re.Match[str]) -> str:
        if token["raw"]:
            return repr(token[0])
        return " " if token["comment"] else token[0].replace("\\\n", "")

    lines = _TOKEN.sub(bare, source).split("\n")
    return "\n".join(stripped for line in lines if (stripped := line.strip()))


def defines_region(code: str) -> bool:
    return bool(_DEFINITION.search(code))
