"""Names that suggest a column's role, whatever their letter case, spaces and punctuation."""

import re
from functools import lru_cache

from hwsweep.formats.metrics import is_energy
from hwsweep.store.schema import COUNTER, METRIC, PARAM
from hwsweep.study.durations import seconds_per
from hwsweep.study.objectives import ENERGY

_HOW_MANY = r"(omp|mpi|total)?((n|nb|nr|num|no|number)(of)?)?(omp|mpi)?"
# Parameters that are whole numbers by their nature.
COUNTS = (
    rf"{_HOW_MANY}(thr|threads|ranks|procs|processes|processors|tasks|cores|cpus|nodes|gpus|workers)"
    r"(used|count|num|number|per[a-z]+)?"
    r"|(omp)?(n|nb|nr|num|no|number)(of)?(thread|proc|core)"
    r"|(thread|core|cpu|process|node)(count|num)|np|ppn"
)
CALLS = r"(n|num|total)?(of)?(calls|instances|invocations|launches|visits)|callcount"
TIME_WORDS = r"tempo|tiempo|temps|(lauf)?zeit|dauer"
_RANK = r"(mpi)?rank"
_NUMBER = r"(id|no|nr|num|number|index|idx)?"
_ROLES = {
    "region": r"(region|kernel|function|benchmark|app|application|program|routine|loop|workload)"
    r"(name|id)?|name|label|alg|algo|algorith?m[eo]?|bench|func|programa|jobname",
    "platform": r"(platform|gpu|device|host|machine|system|cluster)(name|id|model)?|cpu(name|model)"
    r"|arch|architecture|rechner|m[aá]quina",
    "size": r"(input|problem|data|dataset|matrix|vector|array)?size(vector|bytes|\d+|[xyz])?"
    r"|n[xyz]?|m|k|dataset|input",
    "param": rf"{COUNTS}"
    r"|compopt|compiler(flags|options)?|c?flags|opt(level)?|optimi[sz]ation(level)?"
    r"|(omp)?(affinity|procbind|places|schedule)|binding|chunk(size)?|unroll(factor)?|variant"
    r"|iterations|steps|precision|(block|grid|tile|workgroup|local)(size|dim)?[xyz]?|threadsperblock",
    "group": r"(counter|event)?group(id|name)?|(counter|event)set",
    "repetition": rf"(repetition|rep|repeat|replicate|attempt|run|trial|iteration|iter|sample"
    rf"|repeti[cç]\w+|execu[cç]\w+|messung|essai|{_RANK}){_NUMBER}",
    "time": r"(mean|avg|average|median)?(exec|execution|run|running|wall|wallclock|elapsed|kernel"
    r"|total|real|gpu)?(time|duration|runtime)(elapsed|taken|total|mean|avg|average|median)?"
    rf"|elapsed|wall(clock)?|({TIME_WORDS})(de?)?(total|m[eé]dio|e[xj][eé]cu\w+)?",
    "status": r"status|outcome",
    "counter_source": r"countersource",
    "node": r"node(name|id|list)?",
    # Bookkeeping, and what the compiler made of a kernel: neither chosen nor counted.
    "ignore": r"id|idx|index|row|unnamed\d+|indexlevel\d+|timestamp|date|datetime|pid|tid|uuid|seed"
    r"|(row|job|slurm|slurmjob|process|dispatch|correlation|queue|stream|context|agent)id"
    r"|notes?|comments?|remarks?"
    r"|registers(perthread)?|(static|dynamic)(smem|sharedmemory)",
}
_PATTERNS = {role: re.compile(names) for role, names in _ROLES.items()}
_ONE_RUN = re.compile(
    r"(time)?(run|r|rep|repetition|repeat|trial|try|iter|iteration|sample|exec|execution"
    r"|measurement)(\d{1,4})(time)?"
)
_TIMED = re.compile(r"(?i)time|duration|elapsed|latency|seconds|per|/|mean|avg|med|min|max|std")
_BYTES = r"(k|m|g|t)?(i?b|bytes?)"
_PER_TIME = re.compile(
    rf"(?i)(/ ?|per[\W_]*|(^|[\W_])({_BYTES}|[kmgt]?(fl)?ops?)[\W_]+)"
    r"(s|secs?|seconds?|[mun]s|h|hours?|day)[\W_]*$"
)
# As in time / s, where the slash stands before a quantity's unit.
_TIME_OVER_UNIT = re.compile(rf"(?i)(time|duration|latency|elapsed|{TIME_WORDS}|^t(?=.*[mun]s)) ?/")
# A factor, as in time [10^-3 s].
_SCALE = re.compile(r"(?i)[(\[][^)\]]*(10 ?(\^|\*\*)|\de[-+]?\d|10{2,})[^)\]]*[)\]]")
_SWEPT = re.compile(
    r"(?:time|t)?(?:(\d{1,6})(thread|core|rank|proc)s?|(thread|core|rank|proc)s?(\d{1,6}))"
)


def folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


@lru_cache(maxsize=4096)
def words_of(name: str) -> list[str]:
    """Also of timeInUs and L2CacheHit."""
    apart = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=\d)(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W_]+", apart.lower())


@lru_cache(maxsize=4096)
def role_of(name: str) -> str | None:
    if name == METRIC + ENERGY or is_energy(name):
        return "energy"
    if prefix := prefix_of(name):
        return prefix.rstrip(".")
    if papi_preset(name):
        return "counter"
    if "%" in name:
        return None
    rest, unit = time_unit_in(name)
    if (unit and not rest) or _PATTERNS["time"].fullmatch(rest):
        return "time"
    # A unit in brackets does not change what a size is.
    plain = folded(re.sub(rf"(?i)[(\[]{_BYTES}[)\]]", "", name))
    return next((role for role, names in _PATTERNS.items() if names.fullmatch(plain)), None)


def is_rank(name: str) -> bool:
    return bool(re.fullmatch(_RANK + _NUMBER, folded(name)))


def is_exit_code(name: str) -> bool:
    return bool(re.fullmatch(r"(exit|return|ret)(code|status)|exit|rc", folded(name)))


def is_one_run(name: str) -> bool:
    """Such as run1 or Trial 2 (ms), of a table that has a column for each repetition."""
    return bool(_ONE_RUN.fullmatch(time_unit_in(name)[0]))


def swept_in(name: str) -> tuple[str, int] | None:
    """The parameter and its value, of a column such as "4 threads"."""
    if not (found := _SWEPT.fullmatch(time_unit_in(name)[0])):
        return None
    return f"{found[2] or found[3]}s", int(found[1] or found[4])


def is_rate(name: str) -> bool:
    return bool(_PER_TIME.search(name)) and not _TIME_OVER_UNIT.search(name)


def prefix_of(name: str) -> str | None:
    """As in hwsweep's own tables."""
    return next((each for each in (PARAM, METRIC, COUNTER) if name.lower().startswith(each)), None)


def papi_preset(name: str) -> str | None:
    words = re.split(r"[\s_-]+", name.upper())
    preset = "_".join(words)
    return preset if re.fullmatch(r"PAPI(_[A-Z0-9]{2,4}){1,2}", preset) else None


def time_unit_in(name: str) -> tuple[str, float | None]:
    """The rest of the name, and the unit's seconds: from runtime_s, Time (ms), timeInUs,
    time_ms_mean or perf's "seconds time elapsed"."""
    words = words_of(name)
    if is_rate(name) or _SCALE.search(name):
        return folded(_SCALE.sub("", name)), None
    for at, word in reversed(list(enumerate(words))):
        # time_min is a minimum, and a lone s could be anything.
        if word == "min":
            is_unit = bool(re.search(r"(?i)(in.|[(\[] ?)min\W*$", name))
        elif len(words) == 1 or word == "h":
            is_unit = word not in ("s", "second", "h") or bool(_TIMED.search(name))
        else:
            is_unit = at == len(words) - 1 or (word != "second" and bool(_TIMED.search(name)))
        if is_unit and (unit := seconds_per(word)):
            return "".join(each for each in words[:at] + words[at + 1 :] if each != "in"), unit
    return folded(name), None
