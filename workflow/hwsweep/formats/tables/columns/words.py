"""What the words within a column's name hint at. Its values have to agree."""

import re

from hwsweep.formats.metrics import joules_per
from hwsweep.formats.tables.columns.names import TIME_WORDS, is_rate, time_unit_in, words_of


class Words:
    """Tells whether a name has one of them."""

    def __init__(self, patterns: str) -> None:
        self.patterns, self._pattern = patterns, re.compile("|".join(patterns.split()))

    def __call__(self, name: str) -> bool:
        return any(map(self._pattern.fullmatch, words_of(name)))

    def are_all_of(self, name: str) -> bool:
        return all(map(self._pattern.fullmatch, words_of(name)))


# As PAPI, perf, LIKWID, CUPTI, rocprof and Caliper write their events.
_EVENT_FORM = re.compile(
    r".*[a-z\d](__|::)[a-zA-Z].*|(PAPI|SQC?|TCC|TCP|GRBM|UNC|PM)_.+|r[\da-f]{3,6}(:\w+)?"
    r"|[A-Z][A-Z\d_]{3,}[:.][A-Z][A-Z\d_]{2,}.*|(task|cpu)[-_.]clock.*|topdown[.-].+"
    r"|(cpu|power|msr|[a-z\d]+_\w+)/[^/]{3,}/\w*"
)
_EVENT_NAME = re.compile(
    r"(?i)^(?-i:Ir|Dr|Dw|Bcm?|Bim?)$|^(flop_count|hit.?rat|tma_)"
    r"|(front.?end|back.?end|memory|core|dram|l[123]|store).?bound"
)
_EVENT = Words(
    r"""\w*miss(es|ed)? \w*hits \w*cycles? cycs? clk unhalted \w*instructions? i?ins(ts?|tr|ns?)?
    \w*branches mispred\w* \w*faults? \w*switches migrations? \w*references refs \w*accesses
    \w*loads \w*stores prefetches stall(s|ed)? retired executed issued launched uops? evictions?
    replacements? writebacks? transactions? ipc cpi mpki occupancy [di]?tlb warps wavefronts
    slots (front|back)end\w+ speculation retiring (counter|event)s?\d* pmc\d* ctr\d* cs
    l[123][di]?[dit]?c[mahrw] [di]1m[rw] [di]lm[rw] fp floating"""
)
# No setting is called so, whatever else is in its name.
COUNT = Words(r"\w*miss(es)? cycles instructions stalls? retired \w*faults \w*switches migrations")
UNIT = Words(r"l[123][di]? llc \w*cache dram shared global local gld gst tex\w* sysmem branch")
_ACCESS = Words(r"hit loads? stores? reads? writes? requests? access bytes volume rate ratio")
GPU = Words(r"warps? gld gst occupancy transactions smsp sm")
_GPU_RATE = Words(r"efficiency throughput utili[sz]ation")
_GPU_PART = Words(r"memory sm warp issue unit flop fu load store")
_RESULT = Words(
    r"""\w*speed(up)?s? slowdown scaling eff(iciency)? [kmgtp]?fl?op(s|ps)? [kmg](ops?|ips|l?ups)
    [kmg]?teps [kmg]i?[bB]ps fps [qt]ps iops throughput bandwidth bw performance perf gain
    improvement acceleration overhead imbalance karp cost score fom gap
    util\w* usage power watts? energy joules? edp temperature temp \w*rss footprint
    err(ors?)? residual accuracy loss rmse mse norm checksum crc\d* hash result
    compressed binary returned allocated
    [kmg]bs pps
    durchsatz beschleunigung effizienz efici[eê]ncia aceleraci[oó]n vaz[aã]o"""
)
# These may be chosen as well as measured.
SHARE = Words(r"percent(age)? pct share fraction ratio rate relative normali[sz]ed intensity")
SETTING_OR_RESULT = Words(
    r"""its n?iter(ation)?s? n?(time)?steps n?rep(eat|etition)?s n?runs trials epochs
    freq(uency)? [mg]hz"""
)
MEMORY = Words(r"mem(ory)? ram heap")
SETTING = Words(
    r"""n?threads? n?procs? process(es|ors?) ranks cores? cpus nodes? tasks workers gpus sockets
    jobs teams streams pes? p nt omp mpi smt ht \w*blocks? \w*tiles? \w*chunks? \w*unroll\w*
    \w*batch\w* bs blk workgroup wg simd stride dist(ance)? depth level factor order degree
    grain\w* radix mode method impl\w* version variant backend strategy scheme policy sched\w*
    layout \w*type format compiler \w*flags? opt options? library lib language model
    solver config\w* affinity bind\w* pin\w* placement mapping numa governor commit
    vers[aã]o m[eé]th?od[eo] stages"""
)
# These make a setting of anything, as in time_limit and use_cache.
LIMIT = Words(
    r"use enabled? disabled? limit cap timeout threshold cutoff [ar]?tol(erance)? interval"
)
SIZE = Words(
    r"""\w*size n?len(gth)? n?elem(ent)?s? n?items n?rows n?cols columns dim(ension)?s? nnz
    nonzeros vertices edges n?particles n?bodies n?atoms n?points n?cells n?dofs? unknowns width
    height resolution mesh neqs? tamanho tama[nñ]o taille \w*gr(ö|oe)(ß|ss)e"""
)
AMOUNT = Words(r"bytes samples msg message num n of")
PATH = Words(r"\w*file(name)? path log dir(ectory)? output")
INPUT = Words(r"class matrix graph file(name)? image input dataset problem instance")
TEST = Words(r"test(name|case)? case op operation code phase section stage task experiment prog")
IDENTIFIER = Words(r"ids? idx index jobid\w* job slurm")
MOMENT = Words(r"(time)?stamps? ts date datetime (start|end|stop)(time)? begin finish(ed)? started")

DURATION = Words(
    rf"""{TIME_WORDS} \w*time\d* duration elapsed latency wall(clock)? real t\d* tmin tmax user
    u?sys system"""
)
CPU_TIME = Words(r"user(time)? sys(tem)?(time)? [us]time cpu(time)?")
PART = Words(
    r"comm\w* compil\w* build idle wait\w* gc init\w* setup io mpi transfer\w* copy \w2\w barrier"
)
BASELINE = Words(r"serial seq(uential)? base(line)? ref(erence)? ideal expected predicted")
IMPLEMENTATION = Words(
    r"""serial seq(uential)? par(allel)? o(pen)?mp mpi cuda hip opencl sycl cpu gpu naive blocked
    tiled simd avx\d* opt(imi[sz]ed)? mkl \w*blas (time|\w)?\d+"""
)
CENTRE = Words(r"mean avg average median med")
EXTREME = Words(r"t?min(imum)? t?max(imum)? best worst fastest slowest peak")
SPREAD = Words(r"st(an)?d\w* sd sem sigma dev(iation)? variance ci\d* cv iqr mad q[13] p\d\d+")
TOTAL = Words(r"total\w* sum cumulative")


def has_event_form(name: str) -> bool:
    return bool(_EVENT_FORM.fullmatch(name))


def is_event(name: str) -> bool:
    is_named = _EVENT_NAME.search(name)
    return bool(is_named) or _EVENT(name) or (UNIT(name) and _ACCESS(name))


def is_result(name: str) -> bool:
    """Such as a speed-up, a rate or an energy."""
    is_energy = len(name) > 1 and joules_per(name)
    is_counted = "count" in name or COUNT(name)
    return bool(is_energy) or is_rate(name) or (_RESULT(name) and not is_counted)


def is_gpu_rate(name: str) -> bool:
    """Such as nvprof's shared_efficiency and l2_read_throughput, which it counts itself."""
    return _GPU_RATE(name) and (UNIT(name) or _GPU_PART(name))


def is_duration(name: str) -> bool:
    return DURATION(name) or bool(time_unit_in(name)[1])
