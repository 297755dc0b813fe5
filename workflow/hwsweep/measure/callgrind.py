"""Simulated counters: Callgrind's command line and its output."""

from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.measure.toolchain import Valgrind
from hwsweep.study.hardware import Hardware

EVENTS = (
    *("Ir", "Dr", "Dw", "I1mr", "D1mr", "D1mw", "ILmr", "DLmr", "DLmw"),
    *("Bc", "Bcm", "Bi", "Bim"),
)
# How much longer than natively a simulated execution may take before it counts as hung.
TIME_CAP_FACTOR = 200
_LINE = 64
_FIELDS = ("events:", "totals:")


def cache_geometry(size: int) -> str:
    """Callgrind wants a power of two of sets, so the ways make up the size: to within 3%."""
    lines = size // _LINE
    sets = 1 << (lines // 8).bit_length() - 1
    if lines % sets:
        sets //= 2
    ways = round(lines / sets)
    return f"{ways * sets * _LINE},{ways},{_LINE}"


def command(valgrind: Valgrind, hardware: Hardware, threads: int, output: Path) -> list[str]:
    # Left to itself, Callgrind may guess a last level many times the real one.
    first, last = hardware.l1 or 32 << 10, hardware.l3 or hardware.l2 or 8 << 20
    return [
        str(valgrind.program),
        "--command-line-only=yes",
        "--tool=callgrind",
        "--quiet",
        "--vgdb=no",
        "--cache-sim=yes",
        "--branch-sim=yes",
        "--instr-atstart=no",
        "--dump-line=no",
        f"--max-threads={threads + 16}",
        "--I1=32768,8,64",
        f"--D1={cache_geometry(first)}",
        f"--LL={cache_geometry(last)}",
        f"--callgrind-out-file={str(output).replace('%', '%%')}",
    ]


def parse_counts(dump: str) -> list[float]:
    """The totals of one dump, in the order of EVENTS."""
    fields = dict(line.split(":", 1) for line in dump.splitlines() if line.startswith(_FIELDS))
    names = fields.get("events", "").split()
    if "totals" not in fields or not set(EVENTS) <= set(names):
        raise HwsweepError("Callgrind's output is incomplete. Check the free space in TMPDIR.")
    # Callgrind leaves out trailing zeros.
    totals = dict(zip(names, fields["totals"].split(), strict=False))
    return [float(totals.get(event, 0)) for event in EVENTS]
