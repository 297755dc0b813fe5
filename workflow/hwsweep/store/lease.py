"""A lock for shared file systems, which frees itself when its holder dies.

flock is off or node-local on many Lustre and NFS mounts, so this relies on exclusive creation
alone. The holder keeps touching its file. A waiter takes over, by creating the next-numbered
file, once the holder's process is gone or the file has not changed for `stale_s` by the waiter's
own clock: the clocks of two nodes are never compared.

filelock's SoftFileLease (4.7) cannot serve. It takes over only by renameat2(RENAME_EXCHANGE), and
where that is refused, as NFS and Lustre refuse it, a dead holder's lease is never freed.
"""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypedDict, cast

import psutil

from hwsweep.files import read_json, writing_to

STALE_S = 120.0
_PREFIX = ".lock-"
_ROUND_PREFIX = _PREFIX + "round"
# A lock's owner is written right after it is created, unless the owner dies in between.
_UNSIGNED_STALE_S = 5.0


class Owner(TypedDict, total=False):
    """What a lock's file holds. It is empty until its owner has written to it."""

    token: str
    node: str
    pid: int
    space: str


def _process_space() -> str:
    """Equal for two processes only if a process id means the same to both."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def is_in_use(folder: Path) -> bool:
    """A guess for display, which does trust the clocks: is someone at work in this folder?"""
    for path in folder.glob(_PREFIX + "*"):
        owner = _owner_of(path)
        with suppress(FileNotFoundError):
            if owner.get("space") == _process_space():
                alive = is_running(owner["pid"])
            else:
                alive = time.time() - path.stat().st_mtime < STALE_S
            if alive:
                return True
    return False


def leased_rounds(folder: Path) -> set[int]:
    """Their holders may be dead."""
    names = (path.name.removeprefix(_ROUND_PREFIX) for path in folder.glob(_ROUND_PREFIX + "*"))
    return {int(number) for name in names if (number := name.partition("-")[0]).isdigit()}


def _owner_of(path: Path) -> Owner:
    try:
        return cast(Owner, dict(read_json(path)))
    except (OSError, ValueError, TypeError):
        return {}


class Lease:
    def __init__(self, folder: Path, stale_s: float = STALE_S, round_: int | None = None) -> None:
        """The lease of a round is apart from the folder's own, and from other rounds'."""
        self._folder = folder
        self._prefix = _PREFIX if round_ is None else f"{_ROUND_PREFIX}{round_}-"
        self._stale_s = stale_s
        self._owner: Owner = {
            "token": uuid.uuid4().hex,
            "node": socket.gethostname(),
            "pid": os.getpid(),
            "space": _process_space(),
        }
        self._path: Path | None = None
        self._renewed: dict[Lease, Path] = {}
        self._watched: tuple[object, float] = (None, 0.0)
        # What the last attempt saw.
        self.holder: Owner = {}
        self.holder_is_alive = False

    def try_acquire(self) -> bool:
        with writing_to(self._folder):
            numbers = self._numbers()
            if numbers and not self._abandoned(self._lock(numbers[-1])):
                return False
            path = self._lock(numbers[-1] + 1 if numbers else 0)
            try:
                with path.open("x") as file:
                    json.dump(self._owner, file)
            except FileExistsError:
                return False
            except OSError:
                with suppress(OSError):
                    path.unlink()
                raise
            self._path = path
            if not self.is_held():
                self.release()
                return False
            for number in numbers:
                self._lock(number).unlink(missing_ok=True)
        self._renewed = _renewed_every(self._stale_s / 8, os.getpid())
        self._renewed[self] = path
        return True

    def acquire_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self.try_acquire():
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.5)
        return True

    def is_held(self) -> bool:
        """False once another process has taken over, as after a long suspension."""
        newest = [self._lock(number) for number in self._numbers()[-1:]]
        return newest == [self._path] and _owner_of(newest[0]) == self._owner

    def release(self) -> None:
        self._renewed.pop(self, None)
        if self._path and _owner_of(self._path) == self._owner:
            with suppress(OSError):
                self._path.unlink()
        self._path = None

    def _lock(self, number: int) -> Path:
        return self._folder / f"{self._prefix}{number}"

    def _numbers(self) -> list[int]:
        paths = self._folder.glob(self._prefix + "*")
        suffixes = (path.name.removeprefix(self._prefix) for path in paths)
        return sorted(int(suffix) for suffix in suffixes if suffix.isdigit())

    def _abandoned(self, path: Path) -> bool:
        # Reading first also makes NFS refresh the modification time.
        self.holder = _owner_of(path)
        try:
            state = (path, self.holder.get("token"), path.stat().st_mtime_ns)
        except FileNotFoundError:
            return False
        local = self.holder.get("space") == self._owner["space"]
        if local and not is_running(self.holder["pid"]):
            return True
        if state != self._watched[0]:
            self.holder_is_alive = local or self._watched[0] is not None
            self._watched = (state, time.monotonic())
        patience = self._stale_s if self.holder else min(self._stale_s, _UNSIGNED_STALE_S)
        return time.monotonic() - self._watched[1] > patience


@cache
def _renewed_every(seconds: float, _process: int) -> dict[Lease, Path]:
    """One thread touches them all. A program has a lease for each region, and is being timed."""
    locks: dict[Lease, Path] = {}

    def renew() -> None:
        while not threading.Event().wait(seconds):
            for path in list(locks.values()):
                with suppress(OSError):
                    os.utime(path)

    threading.Thread(target=renew, daemon=True).start()
    return locks
