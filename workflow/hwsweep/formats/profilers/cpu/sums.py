"""Counts that are added up over threads, CPUs or channels."""

from collections.abc import Sequence

from hwsweep.formats.source import InputFile

# Where a negative count lands in an unsigned counter of 64 bits.
_WRAPPED = 2.0**63


def can_be_added(source: InputFile, event: str, counts: Sequence[float]) -> bool:
    """A lone negative count passes, since cleaning sees it. In a sum it would hide."""
    if any(count >= _WRAPPED for count in counts):
        source.note(f"{event} is left empty where its counter wrapped around below zero")
    elif len(counts) > 1 and min(counts) < 0:
        source.note(f"{event} is left empty where one of the counts in its sum is negative")
    else:
        return True
    return False
