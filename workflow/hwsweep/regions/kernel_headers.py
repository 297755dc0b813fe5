"""The user's headers that a kernel may include. NVRTC and OpenCL do not list those they read."""

import re
from collections.abc import Sequence
from pathlib import Path

from hwsweep.files import read_user_text
from hwsweep.regions.builds import Dependencies
from hwsweep.regions.catalog import bare_code
from hwsweep.regions.dependencies import hashed
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.own_files import MOST_SOURCE_BYTES, is_file, is_installed

_DIRECTIVE = re.compile(r"^#\s*(?:include|define)\b.*", re.MULTILINE)
# Whatever could be a file's name, since a macro may put the quotes round it.
_NAME = re.compile(r'"([^"]+)"|<([^<>]+)>|([\w./+-]+\.\w+)')


def include_folders(flags: Sequence[str]) -> list[str]:
    return _values(flags, "-I", "--include-path")


def kernel_headers(kernel: Kernel, flags: Sequence[str]) -> Dependencies:
    """Under any value of the parameters, so `#if` is not heeded."""
    folders = [*map(Path, include_folders(flags)), Path()]
    names = _values(flags, "-include", "--pre-include")
    names += _names(" ".join(_values(flags, "-D", "--define-macro")))
    found: set[Path] = set()
    pending = [(name, Path()) for name in names + _named_in(kernel.source_path)]
    headers = []
    while pending:
        name, beside = pending.pop()
        for header in (folder / name for folder in (beside, *folders)):
            path = kernel.root / header
            if is_file(path) and path.resolve() not in found:
                found.add(path.resolve())
                if not is_installed(path, kernel.root):
                    headers.append(str(header))
                    pending += [(each, header.parent) for each in _named_in(path)]
    return hashed(kernel, sorted(headers))


def _named_in(path: Path) -> list[str]:
    code = bare_code(read_user_text(path, MOST_SOURCE_BYTES)).replace("\\\n", "")
    return [name for line in _DIRECTIVE.findall(code) for name in _names(line)]


def _names(text: str) -> list[str]:
    return ["".join(groups) for groups in _NAME.findall(text)]


def _values(flags: Sequence[str], *options: str) -> list[str]:
    """Whether they are joined to the option, by = or directly, or are the next word."""
    return [
        flag.removeprefix(option).lstrip("= ") or following
        for flag, following in zip(flags, [*flags[1:], ""], strict=False)
        for option in options
        if flag.startswith(option)
    ]
