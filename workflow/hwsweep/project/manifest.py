"""A shard's manifest: the small file that stands for its measurements in the workflow.

Snakemake deletes a rule's outputs on failure and before a rerun, so measurements are never one.
"""

from pydantic import BaseModel

from hwsweep.files import read_json, write_json
from hwsweep.project.overrides import NO_OVERRIDES, Overrides
from hwsweep.project.survey import ShardState
from hwsweep.study.grid import Shard
from hwsweep.study.layout import Layout


class Manifest(BaseModel):
    # Named by content, so the manifest changes exactly when the rows do.
    parts: list[str] = []
    parts_of_all_identities: int = 0
    missing: int | None = None
    failed_configurations: int = 0
    error: str | None = None
    # Learning of them changes the summary, though not the rows.
    overrides: Overrides = NO_OVERRIDES


def manifest_of(layout: Layout, state: ShardState | None, error: str | None = None) -> Manifest:
    if not state:
        return Manifest(error=error)
    all_parts = (layout.store / str(state.shard)).glob("*/[!._]*.parquet")
    return Manifest(
        parts=[f"{part.path.parent.name}/{part.path.name}" for part in state.held.parts],
        parts_of_all_identities=len(list(all_parts)),
        missing=state.missing,
        failed_configurations=len(state.failures),
        error=error,
        overrides=state.overrides,
    )


def write_manifest(
    layout: Layout, shard: Shard, state: ShardState | None, error: str | None = None
) -> None:
    write_json(layout.manifest(shard), manifest_of(layout, state, error).model_dump())
    if state and not state.missing:
        layout.again(shard).unlink(missing_ok=True)


def read_manifest(layout: Layout, shard: Shard) -> Manifest:
    return Manifest.model_validate(read_json(layout.manifest(shard)))
