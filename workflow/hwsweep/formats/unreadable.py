"""Files of tools that hwsweep knows but cannot read, many of which would pass for tables."""

import re

from hwsweep.formats.source import InputFile

# Every tool shows itself early, unless the program printed much before it.
_LOOKED_AT = 1 << 17

_TABLE = (
    "hwsweep reads a table with one execution a row, such as a CSV of region, threads and time_s."
)
_PERF = "Count with perf stat -o FILE COMMAND, and import FILE."
_NSYS = "Import what nsys stats --report cuda_gpu_kern_sum --format csv FILE prints."
_NCU = "Import what ncu --import FILE --csv --page raw prints."
_NVPROF = "Import what nvprof --import-profile FILE --csv prints."
_ROCPROF = "Import the CSV of rocprofv3 --kernel-trace --output-format csv."
_CALIPER = "Import the .cali file that CALI_CONFIG=spot writes."
_PAPI = "Import the rank_*.json files that PAPI's high-level API writes."
_LIKWID = "Measure with likwid-perfctr -O, and import that."
_TIMES = f"Time with hyperfine --export-json FILE, or with perf stat. Otherwise, {_TABLE}"

# From the start of the file.
_BINARY = (
    (rb"PERFILE2|2ELIFREP", "perf record's samples", _PERF),
    (rb"NVIDIA Tegra Profiler Report", "an Nsight Systems report", _NSYS),
    (rb"NVR\0", "an Nsight Compute report", _NCU),
    (rb"SQLite format 3\0.*rocpd_", "a rocprof database", _ROCPROF),
    (rb"SQLite format 3\0.*StringIds", "an Nsight Systems database", _NSYS),
    (rb"SQLite format 3\0.*CUPTI_ACTIVITY_KIND_", "an nvprof database", _NVPROF),
    (rb"gmon\x01?\0\0", "gprof's samples", _TABLE),
    (rb"Z?CUBEX\.(DATA|INDEX)", "part of a Score-P profile in Cube's format", _TABLE),
    (rb"\x03[B#]OTF2\0", "an OTF2 trace", _TABLE),
    (rb"HPCRUN-(profile|trace)_|HPCTOOLKIT(meta|prof|ctxt|trce)|HPCPROF-", "HPCToolkit's", _TABLE),
)
# For binary files, where the content's layout is not published.
_SUFFIXES = (
    ((".nsys-rep", ".qdrep", ".qdstrm"), "an Nsight Systems report", _NSYS),
    ((".ncu-rep", ".nsight-cuprof-report"), "an Nsight Compute report", _NCU),
    ((".otf2",), "an OTF2 trace", _TABLE),
    ((".ap2", ".xf"), "CrayPat's data", _TABLE),
    ((".pftrace", ".perfetto-trace"), "a Perfetto trace", _TABLE),
)
# From the start of any line, less its indentation.
_TEXT = (
    (r"(# )?Samples: \d\S* +of events? '", "perf report's or perf annotate's text", _PERF),
    (r"Percent\s*\|\s*Source code & Disassembly", "perf annotate's text", _PERF),
    (
        r"\S.{0,30} \d+(/\d+)? +(\[\d+\] +)?\d+\.\d{6,9}: +(\d+ +)?[a-z][\w:/=,.-]*:( |$)",
        "perf script's samples",
        _PERF,
    ),
    (r"Performance counter statistics[:,]", "simpleperf's", _TABLE),
    (r"% +cumulative +self\b|index +% time +self +children +called", "a gprof profile", _TABLE),
    (
        r"# callgrind format|creator: callgrind|events: Ir\b|Events recorded: +Ir\b"
        r"|==\d+== (Cache|Call)grind, a ",
        "the output of Callgrind or Cachegrind",
        _TABLE,
    ),
    (
        r"(vtune|amplxe): (Executing actions|Using result path)|Collection and Platform Info"
        r'|"?Hierarchy Level"?\W"?Metric Name'
        r'|"?(Function|Module|Source|Process|Thread|Index)\b.{0,2000}'
        r"\b(CPU Time:(Effective Time|Total|Self)|Hardware Event Count:\w|Function \(Full\))",
        "a VTune report",
        _TABLE,
    ),
    (
        r".{0,40}Function Call Sites and Loops|\"?Intel\(R\) Advisor (Command Line Tool|can now)",
        "an Intel Advisor report",
        _TABLE,
    ),
    (
        r'"?AMD ?uProf ?(Pcm|CLI|\(|Report)|"?(\d+ )?HOTTEST FUNCTIONS',
        "an AMD uProf report",
        _TABLE,
    ),
    (
        r"(Intel\(r\) Performance|Processor) Counter Monitor\b|Core \(SKT\) \|"
        r"|Date[,;]Time[,;](EXEC[,;]IPC[,;]FREQ|Ch0Read)[,;]",
        "Intel PCM's output",
        _TABLE,
    ),
    (r"Estimated aggregate size of event trace|flt +type +max_buf", "scorep-score's text", _TABLE),
    (r'<cube version="', "part of a Score-P profile in Cube's format", _TABLE),
    (r"\d+ templated_functions|<profile_xml>", "a TAU profile", _TABLE),
    (r"%Time +Exclusive +Inclusive +#Call", "the text of TAU's pprof", _TABLE),
    (r"<(!DOCTYPE )?HPCToolkit(Experiment|Structure)", "HPCToolkit's", _TABLE),
    (r"CrayPat/X: +Version|#.{0,80}CrayPat-lite Performance", "a CrayPat report", _TABLE),
    (r"@ mpiP$|@--- MPI Time \(seconds\)", "an mpiP report", _TABLE),
    (
        r"Path .{0,400}((Min|Avg) time/rank|Time \(E\)|Inclusive time +Exclusive|Avg Host Time)",
        "a Caliper report",
        _CALIPER,
    ),
    (r"Available (PAPI preset|native events|events) and ", "a list of PAPI's events", _PAPI),
    (r"Hardware Thread Topology|STRUCT,Hardware Thread Topology", "likwid-topology's", _LIKWID),
    (r"LIKWID MICRO BENCHMARK|Cycles per cacheline:", "likwid-bench's text", _TABLE),
    (
        r"Benchmark +Time +CPU +Time Old +Time New",
        "a comparison by Google Benchmark's compare.py",
        "Import the files that it compared, which --benchmark_out=FILE writes.",
    ),
    (
        r"Benchmark +(\(\w+\) +)*Mode +Cnt +Score\b|\"Benchmark\",\"Mode\",\"Threads\"",
        "JMH's",
        _TABLE,
    ),
    (r"Name \(time in [num]?s\) +Min +Max", "pytest-benchmark's", _TABLE),
    (
        r"((timestamp|index|name|uuid|pstate|\w+\.[\w.]+( \[[%\w]+\])?), )*"
        r"(utilization\.gpu \[%\]|power\.draw \[W\]|memory\.used \[MiB\])(, \w+\.[^,\n]+)*$",
        "nvidia-smi's",
        _TABLE,
    ),
)
# A job prints these around its own results, so they count only where it printed no table.
_AROUND_A_JOB = (
    (
        r"Command being timed: \"|[\d.]+user [\d.]+system [\d:.]+elapsed",
        "the output of GNU time",
        _TIMES,
    ),
    (
        r"real\s+[\d.,]+\nuser\s+[\d.,]+\nsys\s+\d|real\s+\d+m[\d.,]+s$",
        "the output of the shell's time",
        _TIMES,
    ),
    (r"\| NVIDIA-SMI \d|=+NVSMI LOG=|# ?gpu +(pwr|pid) ", "nvidia-smi's", _TABLE),
    (r"=+ ROCm System Management Interface =", "rocm-smi's", _TABLE),
)
_HEADER_AND_ROW = re.compile(
    r'^"?[A-Za-z][^\n,;\t:]*([,;\t])[^\d\n].*\n[^\n:]*\1 ?"?\d', re.MULTILINE
)
# Keys that must all be there.
_JSON = (
    (("traceEvents",), "a Chrome or Perfetto trace", _TABLE),
    (("ph", "pid"), "a Chrome or Perfetto trace", _TABLE),
    (("columns", "column_metadata"), "Caliper's JSON", _CALIPER),
    (("cali.caliper.version",), "Caliper's JSON", _CALIPER),
    (("Real time in s",), "the summary by papi_hl_output_writer.py", _PAPI),
    (("benchmark", "primaryMetric"), "JMH's", _TABLE),
    (("machine_info", "benchmarks"), "pytest-benchmark's", _TABLE),
    (("point_estimate", "confidence_interval"), "Criterion's", _TABLE),
    (("sampling_mode", "iters", "times"), "Criterion's", _TABLE),
    (("devices", "benchmarks", "axes"), "NVBench's", _TABLE),
)


def refuse_if_known(source: InputFile) -> None:
    if known := _in_binary(source) if "\0" in source.head[:4096] else _in_text(source):
        what, remedy = known
        what += " output" if what.endswith("'s") else ""
        raise source.error(f"it is {what}, which cannot be imported. {remedy}")


def _in_binary(source: InputFile) -> tuple[str, str] | None:
    for start, what, remedy in _BINARY:
        if re.match(start, source.head_bytes, re.DOTALL):
            return what, remedy
    name = source.name.lower()
    return next(((what, remedy) for ends, what, remedy in _SUFFIXES if name.endswith(ends)), None)


def _in_text(source: InputFile) -> tuple[str, str] | None:
    text = source.head[:_LOOKED_AT]
    if re.match(r'\s*[\[{]\s*["{]', text):
        keys = set(re.findall(r'"([\w. ]{1,40})"\s*:', text))
        return next(((what, fix) for needed, what, fix in _JSON if keys >= {*needed}), None)
    # Who names the time's column has looked at the file, and says how to read it.
    if source.options.columns.time:
        return None
    text = "\n".join(line.strip()[:4000] for line in text.split("\n"))
    for start, what, remedy in _TEXT + (() if _HEADER_AND_ROW.search(text) else _AROUND_A_JOB):
        if re.search(f"^(?:{start})", text, re.MULTILINE):
            return what, remedy
    return None
