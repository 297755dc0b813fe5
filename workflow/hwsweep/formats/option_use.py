"""Whether each option applies to some file of an import, or at least agrees with the files."""

from dataclasses import replace
from types import ModuleType

import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.formats.harnesses import google_benchmark, hyperfine
from hwsweep.formats.named_roles import ROLES, column_for
from hwsweep.formats.profilers.cpu import caliper, likwid, papi_hl, perf
from hwsweep.formats.profilers.gpu import nsys, rocprof
from hwsweep.formats.recognition import TOOLS
from hwsweep.formats.source import InputFile
from hwsweep.formats.tuners import kernel_tuner, ktt, t4
from hwsweep.study.durations import seconds_per
from hwsweep.study.imports import LABELS, Columns, ReadOptions

# Of formats whose readers need no unit from the file.
_UNITS = {
    **{perf: ["s"], likwid: ["s"], hyperfine: ["s"]},
    **{papi_hl: ["ns", "us"], rocprof: ["ns"], nsys: ["ns"]},
}
_ALWAYS_A_POINT = (caliper, ktt, t4, kernel_tuner, papi_hl)
_AS_READ = {hyperfine: ("region", "command"), google_benchmark: ("region", "name")}

File = tuple[InputFile, ModuleType]


def narrow_columns(files: list[File]) -> None:
    """Readers refuse a name that their file lacks, which may be meant for another format."""
    if len({module for _, module in files}) == 1:
        return
    for source, module in files:
        if source.options.columns == Columns() or source.head_bytes.startswith((b"PAR1", b"PK\3")):
            continue
        # These refuse no name, and give some that their files do not hold.
        if module in (perf, likwid):
            continue
        text = _letters(source.text() if module in TOOLS else source.head)
        kept = {
            role: tuple(name for name in names if _letters(name) in text)
            for role, names in source.options.columns
        }
        source.options = source.options.model_copy(update={"columns": Columns(**kept)})


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


class OptionUse:
    def __init__(self, options: ReadOptions, files: list[File]) -> None:
        self._options, self._files = options, files
        self._tools = [file for file in files if file[1] in TOOLS]
        # The counters, metrics and parameters of the tools' files.
        self._columns: dict[str, None] = {}
        self._counter_sources: set[str] = set()
        self._has_times = False

    def see_read(self, table: pa.Table) -> None:
        names = table.column_names
        self._columns.update(dict.fromkeys(n for n in names if n.startswith(ROLES["ignore"])))

    def see_completed(self, table: pa.Table) -> None:
        self._has_times |= table["time_s"].null_count < len(table)
        if self._options.counter_source not in (None, *self._counter_sources):
            self._counter_sources.update(pc.unique(table["counter_source"]).to_pylist())

    def check(self) -> None:
        for role, names in self._options.columns:
            for name in names:
                if not self._applies(role, name):
                    raise HwsweepError(
                        f"--column {role}={name} does not apply: {self._why(role, name)}"
                    )
        given, stated = self._options.counter_source, sorted(self._counter_sources - {"none"})
        if given and stated and given not in stated:
            raise _contradiction(f"--counter-source {given}", f"counters are {stated[0]}'s")
        if self._options.time_unit and not (self._has_times or self._tools):
            raise HwsweepError(
                f"--time-unit {self._options.time_unit} does not apply: no column is taken as the "
                "time. Name it with --column time=NAME, or leave the option out."
            )
        # A table's reader has checked these.
        if len(self._tools) == len(self._files):
            self._check_time_unit()
            if self._options.decimal == "comma" and all(map(_has_a_point, self._tools)):
                raise _contradiction("--decimal comma", "numbers always have a decimal point")

    def _check_time_unit(self) -> None:
        units = {unit for source, _ in self._tools for unit in source.time_units}
        units.update(unit for _, module in self._tools for unit in _UNITS.get(module, ()))
        given = self._options.time_unit
        if given and units and seconds_per(given) not in map(seconds_per, units):
            raise _contradiction(f"--time-unit {given}", "times state another unit")

    def _applies(self, role: str, name: str) -> bool:
        if column_for(self._columns, name, role):
            return True
        for source, module in self._files:
            if (role, name) in (*source.taken, _AS_READ.get(module)):
                return True
            if module not in TOOLS and name in getattr(source.options.columns, role):
                return True
        return any(_matters(source, module, role, name) for source, module in self._tools)

    def _why(self, role: str, name: str) -> str:
        formats = " or ".join(dict.fromkeys(module.NAME for _, module in self._files))
        if role not in ROLES:
            more = (
                "A pattern's {repetition} takes it from the files' names."
                if role == "repetition"
                else "Leave the option out."
            )
            return f"no {role} can be chosen by that name in {formats}. {more}"
        if column := column_for(self._columns, name, "ignore"):
            return f"{column} cannot become a {role}. Leave the option out."
        known = [each.partition(".")[2] for each in self._columns if each.startswith(ROLES[role])]
        cause = f"there is no '{name}' in the files ({formats})."
        if known and (close := suggestion(name, known)).startswith("Did"):
            return f"{cause} {close}"
        if role not in (*LABELS, "param", "threads"):
            return f"{cause} {suggestion(name, known[:30]) if known else 'Leave the option out.'}"
        field = name if role == "param" else role
        option = f"--{role} NAME" if role in LABELS else f"--param {field}=VALUE"
        return (
            f"{cause} Give all of them one value with {option}, or take each file's from its "
            f"name with a pattern such as 'run_{{{field}}}.txt'."
        )


def _matters(source: InputFile, module: ModuleType, role: str, name: str) -> bool:
    """Some readers take names themselves. Then they read otherwise with a name that no file has."""
    chosen = dict(source.options.columns)
    if name not in chosen[role]:
        return False
    other = {role: tuple("\0" if each == name else each for each in chosen[role])}
    if role == "size":
        # It may be the size without being named.
        other["ignore"] = (*chosen["ignore"], name)
    options = source.options.model_copy(update={"columns": Columns(**chosen | other)})
    try:
        first, second = (
            list(module.read(replace(source, options=each, notes=[])))
            for each in (source.options, options)
        )
    except HwsweepError:
        return True
    return first != second


def _has_a_point(file: File) -> bool:
    return file[1] in _ALWAYS_A_POINT or file[0].head.lstrip().startswith("{")


def _contradiction(option: str, fact: str) -> HwsweepError:
    return HwsweepError(f"{option} does not apply: the files' {fact}. Leave the option out.")
