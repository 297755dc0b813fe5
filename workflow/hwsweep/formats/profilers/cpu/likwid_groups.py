"""What LIKWID prints for one group of events in one region, as text or as CSV."""

from dataclasses import dataclass, field

from hwsweep.formats.delimited import Row


@dataclass
class Group:
    line: int
    region: str | None
    number: int
    cpu: str | None
    # One for each measured thread, such as "HWThread 0", or "host:rank:cpu" from likwid-mpirun.
    columns: list[str] = field(default_factory=list)
    # A marker region's runtime and calls: a label, then the values.
    info: list[Row] = field(default_factory=list)
    # An event and its register, then the values.
    events: list[Row] = field(default_factory=list)
    # A label, then the values.
    metrics: list[Row] = field(default_factory=list)
