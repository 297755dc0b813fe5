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
# A hardware block's, or derived. A user's TILE_SIZE or TileSize has the same form as these.
_COUNTER = re.compile(
    r"((SQ[CG]?|T[AD]|TC[ACP]|GL[12][AC]|GRBM|SPI|CP[CFG]?|GDS|(GC)?EA|ATC|UTCL[12])_\w+"
    r"|(FETCH|WRITE|[RW]DATA1|MAX_WAVE)_SIZE|(Fetch|Write)Size|WRITE_REQ_32B|MemWrites32B"
    r"|\w+_(ACTIVE|CYCLES|UTIL|UTILIZATION|OCCUPANCY|WAIT)|ACTIVE_WAVES|(CU|SE|SIMD)_NUM"
    r"|TOTAL_\d+_OPS|BANDWIDTH_EA|Wave(fronts|Duration|Exec)|AvgNumActiveThreads|ValuIops"
    r"|\w+(Insts|Busy|Util|Utilization|Latency|Conflict|CacheHit|Wait|Cycles)"
    r"|\w*(Stall|Occupancy|Mfma)\w*|\w+(Hit|Starve|Coalesce|Pend)Rate)(\[[^\]]+\])*(\.\d+)?"
)
_OF_STATISTICS = {"name", "calls", "totaldurationns", "averagens"}
_BESIDE_STATISTICS = {"percentage", "minns", "maxns", "stddev"}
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
    if keys >= _OF_STATISTICS:
        return STATISTICS
    if any(header.has(*other) for other in _OTHERS):
        return OTHER
    is_identified = keys & {*_IDS} and keys & {*START, *WORKGROUP}
    if "kernelname" not in keys or not (is_identified or header.has("beginns", "endns")):
        return None
    return DISPATCHES if header.has("countername") == header.has("countervalue") else None


def is_own(header: Header, at: int) -> bool:
    """Of the columns that are no counters."""
    key = key_of(name := header.names[at])
    if header.has(*_OF_STATISTICS):
        return key in _OF_STATISTICS | _BESIDE_STATISTICS and header.places[key] == at
    return key in _READ or is_left_out(name)


def is_left_out(name: str) -> bool:
    """rocprofiler-compute joins several passes, and numbers the columns that they share."""
    key = key_of(re.sub(r"[_.]\d+$", "", name))
    return bool(_LEFT_OUT.fullmatch(key)) or (key in _READ and key != key_of(name))


def counter_columns(header: Header) -> dict[int, str]:
    is_wide = not (header.has("countername") or header.has(*_OF_STATISTICS))
    return {at: n for at, n in enumerate(header.names) if is_wide and _COUNTER.fullmatch(n)}
