"""Which MPI library a command's ranks use."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_LINKED = re.compile(r"^\tlibmpi(?:ch|_abi|_cray|_gnu\w*|_intel)?\.so\S* => (/.*) \(0x", re.M)


def executable(word: str, cwd: Path, env: Mapping[str, str]) -> Path | None:
    found = shutil.which(cwd.absolute() / word if "/" in word else word, path=env.get("PATH"))
    return Path(found) if found else None


def linked_mpi(program: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Path | None:
    """Any word may be the program, as in `numactl -l ./solver`."""
    env = {name: value for name, value in env.items() if name != "LD_PRELOAD"}
    for path in filter(None, (executable(word, cwd, env) for word in program)):
        with suppress(OSError):
            listed = subprocess.run(["ldd", path], capture_output=True, cwd=cwd, env=env).stdout
            if found := _LINKED.search(os.fsdecode(listed)):
                return Path(found[1])
    return None


def launchers_mpi(launcher: str, cwd: Path, env: Mapping[str, str]) -> Path | None:
    """The library that was installed with an mpirun. Scripts and static programs name none."""
    if not (path := executable(launcher, cwd, env)):
        return None
    path = path.resolve()
    is_open_mpi = "hydra" not in path.name and path.with_name("ompi_info").exists()
    names = ["libmpi.so.40"] if is_open_mpi else ["libmpich.so.12", "libmpi.so.12"]
    patterns = [f"{folder}/{name}" for folder in ("lib*", "lib/*") for name in names]
    return next((each for pattern in patterns for each in path.parent.parent.glob(pattern)), None)
