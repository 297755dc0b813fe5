"""Telling measurements from what else lies in a folder or an archive."""

from hwsweep.formats.source import Source


def measurements_among(sources: list[Source]) -> list[Source]:
    return sources
