"""A measure job's manifest: the small file that stands for its shards' rows in the workflow.

Snakemake deletes a rule's outputs on failure and before a rerun, so measurements are never one.
"""

from collections.abc import Sequence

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


def manifest_of(layout: Layout, states: Sequence[ShardState], error: str | None = None) -> Manifest:
    if not states:
        return Manifest(error=error)
    folders = (layout.store / str(state.shard) for state in states)
    all_parts = [path for folder in folders for path in folder.glob("*/[!._]*.parquet")]
    parts = (part.path for state in states for part in state.held.parts)
    return Manifest(
        parts=[f"{path.parent.name}/{path.name}" for path in parts],
        parts_of_all_identities=len(all_parts),
        missing=sum(state.missing for state in states),
        failed_configurations=sum(len(state.failures) for state in states),
        error=error,
        # Only a region that is measured alone is watched for them.
        overrides=states[0].overrides,
    )


def write_manifest(
    layout: Layout, job: Shard, states: Sequence[ShardState] | None, error: str | None = None
) -> None:
    write_json(layout.manifest(job), manifest_of(layout, states or (), error).model_dump())
    for state in states or ():
        if not state.missing:
            layout.again(state.shard).unlink(missing_ok=True)


def read_manifest(layout: Layout, job: Shard) -> Manifest:
    return Manifest.model_validate(read_json(layout.manifest(job)))
