"""What a column's name says about its role, whatever its letter case, spaces and punctuation."""

import re

from hwsweep.formats.metrics import is_energy
from hwsweep.store.schema import COUNTER, METRIC, PARAM
from hwsweep.study.durations import seconds_per
from hwsweep.study.objectives import ENERGY

# Parameters that are numbers by their nature.
COUNTS = (
    r"(n|num|omp|ompnum|mpi)?(threads|ranks|procs|processes|tasks|cores|nodes|gpus)"
    r"|(omp)?(n|num|no|number)(of)?(thr|threads?|cores)"
)
_RANK = r"(mpi)?rank"
_NUMBER = r"(id|no|number|index)?"
_ROLES = {
    "region": r"(region|kernel|function|benchmark|app|application|program|routine|loop|workload)"
    r"(name|id)?|name|label|alg|algo|algorithm|bench|func",
    "platform": r"(platform|gpu|device|host|machine|system|cluster)(name|id|model)?|cpu(name|model)"
    r"|arch|architecture",
    "size": r"(input|problem|data|dataset|matrix|vector|array)?size(vector|bytes|\d+|[xyz])?"
    r"|n[xyz]?|m|k|dataset|input",
    "param": rf"{COUNTS}|(n|num)?(cpus|workers)|(threads?|cores?|cpu)count"
    r"|np|compopt|compiler(flags|options)?|c?flags|opt(level)?|optimi[sz]ation(level)?"
    r"|(omp)?(affinity|procbind|places|schedule)|binding|chunk(size)?|unroll(factor)?|variant"
    r"|iterations|steps|precision|(block|grid|tile|workgroup|local)(size|dim)?[xyz]?|threadsperblock",
    "group": r"(counter|event)?group(id|name)?|(counter|event)set",
    "repetition": rf"(repetition|rep|repeat|run|trial|iteration|iter|sample|{_RANK}){_NUMBER}",
    "time": r"(mean|avg|average|median)?(exec|execution|run|wall|wallclock|elapsed|kernel|total"
    r"|real|gpu)?(time|duration|runtime)(elapsed|mean|avg|median)?|elapsed|wall(clock)?",
    "status": r"status|outcome",
    "counter_source": r"countersource",
    "node": r"node(name|id)?",
    # Bookkeeping, and what the compiler made of a kernel: neither chosen nor counted.
    "ignore": r"id|idx|index|row|unnamed\d+|indexlevel\d+|timestamp|date|datetime|pid|jobid|seed"
    r"|exitcode|notes?|comments?|remarks?"
    r"|registers(perthread)?|(static|dynamic)(smem|sharedmemory)",
}
_PATTERNS = {role: re.compile(names) for role, names in _ROLES.items()}


def folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def role_of(name: str) -> str | None:
    if name == METRIC + ENERGY or is_energy(name):
        return "energy"
    if prefix := prefix_of(name):
        return prefix.rstrip(".")
    if papi_preset(name):
        return "counter"
    rest, unit = time_unit_in(name)
    if unit and (not rest or _PATTERNS["time"].fullmatch(rest)):
        return "time"
    # A unit in brackets does not change what a size is.
    plain = folded(re.sub(r"[(\[](k|m|g)?(i?b|bytes)[)\]]", "", name, flags=re.IGNORECASE))
    return next((role for role, names in _PATTERNS.items() if names.fullmatch(plain)), None)


def is_rank(name: str) -> bool:
    return bool(re.fullmatch(_RANK + _NUMBER, folded(name)))


def prefix_of(name: str) -> str | None:
    """As in hwsweep's own tables."""
    return next((each for each in (PARAM, METRIC, COUNTER) if name.lower().startswith(each)), None)


def papi_preset(name: str) -> str | None:
    words = re.split(r"[\s_-]+", name.upper())
    preset = "_".join(words)
    return preset if re.fullmatch(r"PAPI(_[A-Z0-9]{2,4}){1,2}", preset) else None


def time_unit_in(name: str) -> tuple[str, float | None]:
    """The rest of the name, and the unit's seconds: from runtime_s, Time (ms) or timeInUs."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())
    # time_min is a minimum, and a lone s could be anything.
    unit = seconds_per(words[-1]) if words and not re.search(r"(?i)[_. ]min$", name) else None
    if not unit or (len(words) == 1 and len(words[0]) < 4 and words[0] not in ("ms", "ns", "us")):
        return folded(name), None
    return "".join(word for word in words[:-1] if word != "in"), unit
