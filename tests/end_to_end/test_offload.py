"""From a sweep to offload advice. PoCL stands in for the GPU, so this shows the mechanism only."""

import json
import subprocess

import pandas as pd
import pytest
import yaml

from hwsweep.advice.arrays import RegionArrays, read_arrays
from hwsweep.advice.directives import directive_for
from hwsweep.advice.document import Region
from hwsweep.errors import HwsweepError
from testbed.capabilities import SEPARATE_DEVICE, needs
from testbed.own_programs import built
from testbed.reports import numbers
from testbed.studies import Page, StudyFolder

REGIONS = [f"polybench-gpu/{name}" for name in ("2dconv", "gemm", "gesummv")]
PROGRAM = r"""
enum { N = 60 };
static double grid[N][N];
static double weigh(const double *in, double *out, int n) {
    double total = 0, term;
#pragma omp parallel for schedule(dynamic) \
    reduction(+ : total) private(term)
    for (int i = 0; i < n * n; i++) total += out[i] = term = 2 * in[i];
    return total;
}
static void lift(double by) {
#pragma omp parallel for collapse(2)
    for (int i = 0; i < N; i++) for (int j = 0; j < N; j++) grid[i][j] += by * i + j;
}
static void other(double *values) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) values[i] += 1;
}
int main(void) {
    double *in = malloc(N * N * sizeof *in), *out = calloc(N * N, sizeof *out);
    for (int i = 0; i < N * N; i++) in[i] = i % 7;
    double total = weigh(in, out, N);
    lift(2), lift(3), other(out);
    printf("%g %g %g\n", total, out[N * N - 1], grid[N - 1][1]);
    return 3;
}"""
ARRAYS = {
    "weigh": {
        "dimensions": {"n": 60},
        "arrays": {"in": {"shape": "n * n", "use": "in"}, "out": {"shape": "n * n", "use": "out"}},
    },
    "lift": {"dimensions": {"N": 60}, "arrays": {"grid": {"shape": ["N", "N"]}}},
    "lif": {"arrays": {"x": {}}},
}
FORTRAN = """program sums
  real(8) :: some_long_name_for_the_input(50), some_long_name_for_the_output(50), total
  some_long_name_for_the_input = 2
  total = 0
  !$OMP PARALLEL DO SCHEDULE(STATIC) & ! fills out(i)
  ! a remark
  !$OMP& REDUCTION(+:TOTAL) ! of out(i)
  do i = 1, 50
    some_long_name_for_the_output(i) = i * some_long_name_for_the_input(i)
    total = total + some_long_name_for_the_output(i)
  end do
  print *, nint(total), nint(some_long_name_for_the_output(50))
end
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = StudyFolder(tmp_path_factory.mktemp("offload"))
    card = {"kind": "gpu", "backend": "opencl", "search": "random", "budget": 1}
    local = {"threads": [1], "counters": "simulated"}
    study.set(
        platforms={"local": local | {"regions": REGIONS}, "card": card | {"regions": REGIONS}},
        polybench_gpu={"sizes": [12, 60], "precision": "double"},
        models={"cross_validation": False},
        figures={"all": {"platforms": "card"}},
        rounds=1,
    ).run()
    return study


@pytest.fixture(scope="module")
def advised(finished):
    program = built(finished.root, PROGRAM)
    (finished.root / "arrays.yaml").write_text(yaml.safe_dump({"regions": ARRAYS}))
    options = ["--offload", "card", "--arrays", "arrays.yaml", "--json", "advice.json"]
    done = finished.command("advise", *options, "--", program, cwd=finished.root)
    assert (done.returncode, done.stdout) == (3, "21590 2 297\n"), done.stderr
    return program, done.stderr, json.loads((finished.root / "advice.json").read_text())


@pytest.mark.slow
@needs("opencl", "valgrind")
class TestAStudyWithPocl:
    def test_the_report_has_speed_ups_that_follow_from_the_store(self, finished):
        rows = finished.rows().query("region == 'polybench-gpu/gemm' and size == '60-double'")
        card = rows[rows["platform"] == "card"]
        cpu_s = rows[rows["platform"] == "local"].groupby("chosen_by")["time_s"].median().min()
        moving = card["to_device_s"].median() + card["from_device_s"].median()
        drawn = numbers(finished, "offload-card").query("region.str.contains('gemm') & side == 60")
        expected = [cpu_s / (card["time_s"].median() + each) for each in (moving, 0)]
        assert list(drawn["speedup"]) == pytest.approx(expected, 1e-4)
        assert set(drawn["bytes"]) == {4 * 60 * 60 * 8}
        notice = numbers(finished, "offload_predicted-card")["notice"][0]
        assert "SIMULATED" in notice and "not a GPU" in notice
        assert len(pd.read_csv(finished.results / "tables/break_even-card.csv")) == 3
        text = Page(finished.results / "report.html").text
        for phrase in ("This device is not a GPU", "Break-even with transfers", "(3 folds)"):
            assert phrase in text
        assert "another version of the source" not in text

    def test_advice_ranks_the_regions_and_says_what_it_assumed(self, advised):
        _, said, advice = advised
        regions = {each["name"]: each for each in advice["regions"]}
        order = [
            (
                max(each["with_transfers"]["seconds_saved"], 0) if each["with_transfers"] else 0,
                (each["data_resident"] or each["without_transfers"])["seconds_saved"],
            )
            for each in advice["regions"]
        ]
        assert order == sorted(order, reverse=True) and len(order) == 3
        assert regions["weigh"]["bytes_moved"] == regions["lift"]["bytes_moved"] == 2 * 3600 * 8
        assert "That is a guess" in regions["other"]["assumed"][-1]
        assert regions["other"]["directive"] is None
        assert regions["weigh"]["directive"] == (
            "#pragma omp target teams distribute parallel for map(to: in[0:n * n]) "
            "map(from: out[0:n * n]) map(tofrom: total) reduction(+ : total) private(term)"
        )
        for phrase in ("NOT A GPU", "Did you mean 'lift'", regions["lift"]["directive"]):
            assert phrase in said

    @needs("offloading")
    def test_printed_directives_give_the_same_result_on_a_device_with_its_own_memory(self, advised):
        program, _, advice = advised
        weigh, lift = (
            next(each["directive"] for each in advice["regions"] if each["name"] == name)
            for name in ("weigh", "lift")
        )
        source = program.with_suffix(".c").read_text()
        before, _, rest = source.partition("#pragma omp parallel for schedule")
        ported = before + weigh + rest.partition("private(term)")[2]
        ported = ported.replace("#pragma omp parallel for collapse(2)", lift)

        def output(text, compiler):
            (path := program.with_name("ported.c")).write_text(text)
            subprocess.run([*compiler.split(), "-fopenmp", path], cwd=path.parent, check=True)
            return subprocess.run(path.with_name("a.out"), capture_output=True, text=True).stdout

        assert output(ported, "gcc") == output(ported, SEPARATE_DEVICE) == "21590 2 297\n"
        # The host would not notice a wrong map.
        assert output(ported.replace("map(from:", "map(to:"), SEPARATE_DEVICE) == "21590 0 297\n"

    def test_a_wrong_request_is_refused_before_the_program_runs(self, finished):
        for options, message in (
            (["--offload", "local"], "no GPU platform 'local'"),
            (["--offload", "card", "--verify"], "does not go with --offload"),
        ):
            done = finished.command("advise", *options, "--", "/bin/echo", "ran")
            assert (done.returncode, done.stdout) == (1, "") and message in done.stderr


def on_a_card(study, own_sizes=None, **suite):
    card = {"kind": "gpu", "backend": "opencl", "regions": REGIONS, "sizes": own_sizes}
    return study.set(platforms={"card": card}, polybench_gpu=suite).open()


def test_sizes_that_would_be_ignored_are_refused(study):
    for sizes in (["large"], {"2dconv": 9, "gemm": 9, "gesummv": 9}):
        with pytest.raises(HwsweepError, match=r"replace `platforms.card.sizes`"):
            on_a_card(study, ["mini"], sizes=sizes)
    with pytest.raises(HwsweepError, match="'gemm' is given twice"):
        on_a_card(study, sizes={"gemm": 9, "GEMM": 10})
    opened = on_a_card(study, [20], sizes={"gemm": 9}, precision="float")
    assert [opened.sizes("card", each) for each in REGIONS[:2]] == [["20-float"], ["9-float"]]


@pytest.mark.parametrize(
    ("given", "percents"), [("2%", [2, 2]), ({"float": 2}, [2, 1e-8]), (None, [0.05, 1e-8])]
)
def test_a_threshold_is_for_one_precision_or_both(study, given, percents):
    gemm = on_a_card(study, threshold_percent=given).computation("card", REGIONS[1])
    found = [100 * gemm.at(size).declaration.tolerance for size in ("9-float", "9-double")]
    assert found == pytest.approx(percents)


@needs("fortran")
def test_a_fortran_directive_keeps_its_clauses_and_compiles(tmp_path):
    (path := tmp_path / "sums.f90").write_text(FORTRAN)
    names = {f"some_long_name_for_the_{use}put": {"shape": 50, "use": use} for use in ("in", "out")}
    region = Region(name="sums", file=str(path), line=7)
    directive, _ = directive_for(region, RegionArrays(arrays=names | {"total": {"use": "out"}}))
    assert "reduction(+:TOTAL)" in directive and "schedule" not in directive.lower()
    lines = FORTRAN.splitlines()
    path.write_text("\n".join([*lines[:4], directive, *lines[7:], ""]))
    subprocess.run(["gfortran", "-fopenmp", path], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out").split() == [b"2550", b"100"]


def ported(folder, name, source, **arrays):
    """The region's line is the last."""
    (path := folder / name).write_text(source + "\n")
    region = Region(name="f", file=str(path), line=source.count("\n") + 1)
    return directive_for(region, RegionArrays(arrays={"a": {"shape": [9, 9]}} | arrays))


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("p.c", "#pragma omp parallel for default(none) /* why */ \\\n reduction(min:s) // (x)"),
        ("p.f", "c$omp parallel do\nc     the least\n\nc$omp+reduction(min:s)"),
    ],
)
def test_a_reduction_is_kept_and_moves_both_ways(tmp_path, name, source):
    directive, _ = ported(tmp_path, name, source, a={"shape": 9, "use": "in"}, s={"use": "out"})
    assert "map(tofrom: s) reduction(min:s)" in directive.replace("\n!$omp&", "")


@pytest.mark.parametrize(
    ("name", "source", "reason"),
    [
        ("p.c", "#pragma omp parallel for ordered", "its `ordered` has to be ported by hand"),
        ("p.c", "#pragma omp parallel for if(apart)", "`if(apart)`"),
        ("p.c", "#pragma omp parallel for reduction(inscan, +: s)", "`reduction(inscan"),
        ("p.c", "#pragma omp parallel for reduction(+: h[:4])", "shape is not declared"),
        ("p.c", "#pragma omp parallel for firstprivate(a)", "both mapped and private"),
        ("p.c", "#pragma omp parallel for /* goes on", "could not be read whole"),
        ("p.c", "#pragma omp parallel for\nfor (;;);\nOMP(parallel for)", "from a macro"),
        ("p.c", "#pragma omp parallel", "`target data map(tofrom: a[0:9][0:9])`"),
        ("p.c", "double **a;\n#pragma omp parallel for", "pointers to rows"),
        ("p.f90", "!$omp parallel do default(private) shared(a)", "`default(private)`"),
        ("p.f90", "!$omp parallel do &", "could not be read whole"),
        ("p.F", "c$omp parallel do\n#ifdef X\nc$omp+private(t)", "could not be read whole"),
        ("p.f90", "real :: A(9, *)\n!$omp parallel do", "assumed size"),
    ],
)
def test_no_directive_is_given_unless_it_is_surely_right(tmp_path, name, source, reason):
    directive, (note,) = ported(tmp_path, name, source)
    assert directive is None and reason in note


def test_no_directive_is_given_without_the_source():
    directive, (note,) = directive_for(Region(name="f"), RegionArrays(arrays={"x": {}}))
    assert directive is None and "Build with -g" in note


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ({"shape": "m"}, "unknown name 'm'"),
        ({"shape": "n ** 2"}, "may hold names, numbers"),
        ({"shape": "n]) private(x"}, "may hold names, numbers"),
        *(({"shape": each}, "plain digits") for each in ("1_000", "1e3", "n if n else 2")),
        ({"shape": "n - 5"}, "comes to 0"),
        ({"use": "both"}, "regions.f.arrays.x.use"),
    ],
)
def test_a_bad_declaration_is_refused_with_the_cause(tmp_path, variable, message):
    declared = {"regions": {"f": {"dimensions": {"n": 5}, "arrays": {"x": variable}}}}
    (tmp_path / "arrays.yaml").write_text(yaml.safe_dump(declared))
    with pytest.raises(HwsweepError, match=message):
        read_arrays(tmp_path / "arrays.yaml")
