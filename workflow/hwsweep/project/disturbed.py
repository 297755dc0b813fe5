"""The shards that stayed disturbed, and so give no label."""

from collections.abc import Sequence

from hwsweep.dataset.disturbance import disturbed_rows
from hwsweep.dataset.executions import Executions
from hwsweep.dataset.quality import Quality
from hwsweep.project.shard_rows import rows_in_use
from hwsweep.project.study import Study
from hwsweep.project.survey import ShardState
from hwsweep.study.grid import Shard


def disturbed_shards(study: Study, states: Sequence[ShardState]) -> list[Shard]:
    found, settings = [], study.config.cleaning
    for state in states:
        quality = Quality()
        if len(table := rows_in_use(state, settings, quality, lean=True)):
            planned = Executions(table).within(state.grid)
            disturbed_rows(table, settings.max_other_load, planned, quality)
        found += [state.shard] * bool(quality.disturbed_sizes)
    return found
