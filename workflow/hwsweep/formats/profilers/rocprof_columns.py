"""What the columns and rows of rocprof's CSV files mean, in its three versions."""

import re

from hwsweep.formats.profilers.printout import Header, key_of

STATISTICS, DISPATCHES, OTHER = "statistics", "dispatches", "other"

START, END = ("beginns", "starttimestamp"), ("endns", "endtimestamp")
GRID, WORKGROUP = ("grd", "gridsize"), ("wgr", "workgroupsize")
GPU = ("gpu-id", "gpuid", "agentid")
_IDS = ("dispatchid", "correlationid", *GPU)
_READ = {
    *("kernelname", "durationns", "countername", "countervalue", *START, *END, *GRID, *WORKGROUP),
    *(size + axis for size in ("gridsize", "workgroupsize") for axis in "xyz"),
}
# IDs, addresses, other timestamps, and the registers and memory that the compiler set aside.
_LEFT_OUT = re.compile(
    r"|unnamed:0|index|kind|pid|tid|guid|sig|obj|fbar|dispatchns|completens|wavesize|queue-?index"
    r"|(dispatch|correlation|gpu|agent|queue|stream|process|thread|kernel|graph\w*)-?id"
    r"|lds|scr|(arch|accum)?[sv]gpr(count)?|lds(perworkgroup|blocksize)|scratch(perworkitem|size)"
    r"|(private|group)segmentsize"
)
# As SQ_WAVES, TCC_HIT[0] and FetchSize, but not Threads.
_COUNTER = re.compile(
    r"Wavefronts|(?!.*(?i:time|duration)|[A-Z][a-z]+$)[A-Z]\w{2,}(\[[^\]]+\])*(\.\d+)?"
)
_OF_STATISTICS = {"name", "calls", "totaldurationns", "averagens"}
_OTHERS = (
    ("domain", "function", "starttimestamp"),
    ("domain", "operation", "starttimestamp"),
    ("kind", "direction", "starttimestamp"),
    ("kind", "operation", "starttimestamp"),
    ("nodeid", "agenttype", "simdcount"),
)

# Kernels' statistics of version 1 have these among them.
NO_KERNEL = re.compile(r'"?<barrier packet>"?|Copy(Host|Device)To(Host|Device)\w*|FillBuffer')
# A kernel may be named so too, but not every kernel of a program.
API_CALL = re.compile(
    r"_*hip[A-Z_]\w*|hsa_\w+|nccl(?!\w*Kernel)[A-Z]\w*|roc(tx|Dec|Jpeg)\w+|async-copy\S*|Marker"
    r"|[A-Z_]+_API\w*|KERNEL_DISPATCH|(MEMORY_(COPY|ALLOCATION)|SCRATCH_MEMORY)\w*"
)


def kind_of(cells: list[str]) -> str | None:
    if len(cells) < 4 or any(cell[:1].isdigit() for cell in cells):
        return None
    header = Header(cells)
    keys = set(header.places) - {""}
    if _OF_STATISTICS <= keys <= _OF_STATISTICS | {"percentage", "minns", "maxns", "stddev"}:
        return STATISTICS
    if any(header.has(*other) for other in _OTHERS):
        return OTHER
    is_identified = keys & {*_IDS} and keys & {*START, *WORKGROUP}
    if "kernelname" not in keys or not (is_identified or header.has("beginns", "endns")):
        return None
    return DISPATCHES if header.has("countername") == header.has("countervalue") else None


def has_foreign_columns(header: Header) -> bool:
    """Those that a user added to the dispatches may be settings, and must not pass for counters."""
    names = counter_columns(header).values()
    return bool(names) if header.has("countername") else not all(map(_COUNTER.fullmatch, names))


def is_left_out(name: str) -> bool:
    """rocprofiler-compute joins several passes, and numbers the columns that they share."""
    key = key_of(re.sub(r"[_.]\d+$", "", name))
    return bool(_LEFT_OUT.fullmatch(key)) or (key in _READ and key != key_of(name))


def counter_columns(header: Header) -> dict[int, str]:
    return {
        at: name
        for at, name in enumerate(header.names)
        if key_of(name) not in _READ and not is_left_out(name)
    }
