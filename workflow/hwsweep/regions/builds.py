"""The user's files that went into a region's build, as the store records them."""

from pathlib import PurePath

from pydantic import BaseModel, ConfigDict

from hwsweep.files import digest


class Dependencies(BaseModel):
    """Beyond those that `Region.code_digest` covers. Names start in the study folder."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    # Each with a hash that ignores comments and layout.
    sources: dict[str, str] = {}
    # Objects, libraries and other files that are not preprocessed, each with its content's hash.
    linked: dict[str, str] = {}

    @property
    def hashes(self) -> dict[str, str]:
        return self.sources | self.linked

    @property
    def digest(self) -> str:
        return contents_digest(self.hashes)


class Build(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    code_digest: str
    flags: tuple[str, ...]
    dependencies: Dependencies
    # As in the identity. It is `code_digest` alone for a region without dependencies, and for rows
    # that were stored before any were recorded.
    region_source: str


def contents_digest(hashes: dict[str, str]) -> str:
    """The same wherever the files lie, and empty if there are none."""
    named = sorted((PurePath(name).name, found) for name, found in hashes.items())
    return digest(named) if named else ""


def region_source(code_digest: str, dependencies: Dependencies) -> str:
    return f"{code_digest}.{dependencies.digest}".rstrip(".")
