"""Executions of GPU kernels, with what tells the runs in one file apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import pyarrow as pa

from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.captions import Printed, add_captions, distinct_commands
from hwsweep.formats.profilers.gpu.added_columns import with_added_columns
from hwsweep.formats.records import Execution, table_of
from hwsweep.formats.source import InputFile


@dataclass(slots=True)
class Kernel(Execution):
    # The first and the last that it was read from.
    lines: tuple[int, int] = (0, 0)
    # Equal for the kernels of one process or report.
    run: object = None
    command: str = ""
    # Its cells in the columns that the user added or named.
    added: Mapping[str, str] = field(default_factory=dict)


def table_of_kernels(source: InputFile, kernels: Sequence[Kernel], numbers: Numbers) -> pa.Table:
    commands = distinct_commands(kernel.command for kernel in kernels)
    if len(set(commands.values())) > 1:
        source.note("its runs are of different commands, which param.command tells apart")
        for kernel in kernels:
            kernel.parameters = {"command": commands.get(kernel.command, "unknown")}
    else:
        source.command = next(iter(commands), "")
    alike = {
        (k.run, k.platform, k.region, k.size, commands.get(k.command), *k.added.values())
        for k in kernels
    }
    if len({each[1:] for each in alike}) < len(alike):
        in_order = sorted(kernels, key=lambda kernel: kernel.lines)
        runs = (list(run) for _, run in groupby(in_order, lambda kernel: kernel.run))
        add_captions(source, [Printed(run[0].lines[0], run[-1].lines[1], [*run]) for run in runs])
    added = [(kernel.lines[0], kernel.added) for kernel in kernels]
    options = source.options.model_copy(update={"decimal": numbers.mark})
    return with_added_columns(replace(source, options=options), table_of(kernels), added)
