"""A user's region in C++."""

import re

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.measure.harness import Harness, RegionFailure, environment
from hwsweep.measure.languages import cxx_commands
from hwsweep.measure.probe import this_node
from hwsweep.project.survey import survey
from hwsweep.regions.catalog import Region
from hwsweep.regions.cxx import bare_cxx
from hwsweep.study.cpu import CpuPlatform
from testbed.capabilities import needs
from testbed.studies import CHECKOUT, DYNAMIC, STATIC

pytestmark = needs("compiler")
(EXAMPLE,) = re.findall(
    r"```cpp\n(.*?)```", (CHECKOUT / "docs/reference/regions.md").read_text(), re.S
)


def add_cxx(study, name, end=".cpp", **parts):
    region, path = study.add_region(name, **parts), study.root / f"regions/{name}.c"
    path.with_suffix(end).write_text(path.read_text().replace("#define _GNU_SOURCE", ""))
    path.unlink()
    return region


def write(study, files):
    for name, text in files.items():
        (study.root / name).parent.mkdir(exist_ok=True)
        (study.root / name).write_text(text)


def selected(study, *patterns):
    regions = study.set(regions=list(patterns)).open().regions["local"]
    return [region.path.name for region in regions.values()]


@pytest.mark.slow
@needs("valgrind")
def test_the_documented_example_is_measured_and_counted(study):
    write(study, {"regions/norm.cpp": EXAMPLE})
    study.set(regions=["user/*"], counters="simulated", openmp=[STATIC, DYNAMIC], sizes=["L1x0.5"])
    rows = study.set(flags="-O0").collect()
    assert set(rows["status"]) == {"ok"} and rows["working_set_bytes"].min() > 0
    assert {"static", "dynamic"} <= set(rows["param.schedule"])
    assert rows.filter(like="Dr").max().max() >= rows["working_set_bytes"].max() / 8


@pytest.mark.slow
@needs("offloading", "papi")
def test_both_languages_share_a_platform_and_its_flags(study):
    """Clang refuses the other language's -std=, and `new` is a name only in C."""
    sources = {
        "lib/old.c": '#include "old.h"\nint old(void) { int new = OLD; return new; }',
        "lib/old.h": "#define OLD 1",
        "lib/young.cc": "int young() { int *n = new int(20), v = *n; delete n; return v; }",
    }
    write(study, sources)
    declared = 'extern "C" int old(); int young();'
    stated = 'hw_dimensions("%ld %d", __cplusplus, old() + young());'
    regions = [add_cxx(study, "mixed", ".cxx", state=declared, setup=stated)]
    regions.append(study.add_region("plain", setup='hw_dimensions("%ld", __STDC_VERSION__);'))
    flags = "-O0 -std=c++20 -std=gnu11 lib/old.c lib/young.cc -Wl,-rpath,/usr/lib/llvm-15/lib"
    study.set(regions=regions, compiler="clang-15", flags=flags)
    rows = study.set(counters="papi", events=["perf::TASK-CLOCK"]).collect()
    assert set(rows["dimensions"]) == {"202002 21", "201112"}
    assert rows.groupby("region")["counter.perf::TASK-CLOCK"].max().gt(0).all()
    built_from = study.open().regions["local"]["user/mixed"].build.dependencies
    assert set(built_from.hashes) == set(sources)


@pytest.mark.slow
def test_an_exception_is_a_failed_row_with_its_text(study):
    run = "\n#pragma omp parallel\nthrow std::range_error(\"no mesh\" + std::string(900, '!'));"
    study.set(regions=[add_cxx(study, "throws", state="#include <stdexcept>", run=run)])
    rows = study.set(flags="-O0").collect()
    assert set(rows["status"]) == {"run_failed"}
    assert rows["error"].str.contains("uncaught exception: no mesh!").all()
    node = this_node(CpuPlatform(flags="-O0"), study.open().layout.work / "build")
    program = node.builder.harness(study.open().regions["local"]["user/throws"])
    with Harness(
        [str(program)], 64, 8, 9, environment(node.topology, 8, "unbound", "passive")
    ) as h:
        h.await_setup()
        with pytest.raises(RegionFailure, match="uncaught exception: no mesh!"):
            h.check()


@pytest.mark.slow
def test_a_setting_that_an_attribute_overrides_is_refused(study):
    run = "[[omp::directive(parallel num_threads(3))]] { static volatile int seen; seen = 1; }"
    with pytest.raises(HwsweepError, match="num_threads"):
        study.set(regions=[add_cxx(study, "fixed", run=run)], flags="-O0").collect()


@pytest.mark.slow
def test_an_edit_within_a_headers_raw_string_is_measured_again(study):
    header = 'const char *TEXT = R"(" // 1\n)"; // A remark.\n'
    write(study, {"include/text.h": header})
    stated = 'hw_dimensions("%c", TEXT[5]);'
    region = add_cxx(study, "mine", ".cc", state="#include <text.h>", setup=stated)
    study.set(regions=[region], flags="-O0 -Iinclude").collect()
    write(study, {"include/text.h": header.replace("A remark", "Another")})
    assert not any(state.outdated for state in survey(study.open(), "local"))
    write(study, {"include/text.h": header.replace("1", "2")})
    rows = study.collect()
    assert sorted(rows.groupby("identity")["dimensions"].first()) == ["1", "2"]


@pytest.mark.parametrize(
    ("source", "counts"),
    [
        ('auto s = R"(" // @\n)";', True),
        ('auto s = u8R"x()" /* @ */)x";', True),
        ('auto s = R"(a\n@b)";', True),
        ('auto s = "a\\\n@b";', True),
        ("int n = 1'0; char c = '\"'; auto s = \"//@\";", True),
        ("int n = 0xF'F; // it's @", False),
        ("int n = 1'0 /* @ it's */;", False),
        ('auto s = FOR"("; // @ )"', False),
        ("auto c = u8'\"'; // @ \"", False),
        ('auto s = R"(a)";\n@int n;', False),
    ],
)
def test_which_spaces_are_edits(source, counts):
    assert (bare_cxx(source.replace("@", " ")) != bare_cxx(source.replace("@", "  "))) == counts


def test_the_same_text_is_another_region_in_cxx(tmp_path):
    paths = [tmp_path / name for name in ("a.c", "a.cpp")]
    for path in paths:
        path.write_text("int size = sizeof('a');")
    assert len({Region("user/a", path).source_digest for path in paths}) == 2


def test_helpers_are_not_regions(study):
    study.add_region("mine")
    add_cxx(study, "shared", ".hpp")
    add_cxx(study, "linked")
    helper = '#include "hwsweep.h"\n// void region_run() {}\nvoid f() { if (1) region_run(); {} }'
    write(study, {"regions/mine.cpp": helper, "regions/helper.cc": helper})
    write(study, {"regions/short.cpp": '#include "shared.hpp"'})
    study.set(flags="regions/linked.cpp")
    assert selected(study, "user/*") == ["mine.c", "short.cpp"]
    assert selected(study, "user/helper") == ["helper.cc"]
    with pytest.raises(HwsweepError, match=r"helper\.cc is taken for a helper.*list user/helper"):
        selected(study, "user/h*")


def test_two_regions_of_one_name_are_refused_once_selected(study):
    add_cxx(study, "twice")
    study.add_region("twice")
    assert selected(study, "stream/copy") == ["copy.c"]
    with pytest.raises(HwsweepError, match=r"twice\.c and twice\.cpp would both be user/twice"):
        selected(study, "user/*")


@pytest.mark.parametrize(
    ("c", "cxx"),
    [
        ("gcc", "g++"),
        (
            "/opt/gcc-13/bin/x86_64-linux-gnu-gcc-13 -m64",
            "/opt/gcc-13/bin/x86_64-linux-gnu-g++-13 -m64",
        ),
        ("ccache clang-15 --gcc-toolchain gcc", "ccache clang++-15 --gcc-toolchain gcc"),
        ("icx", "icpx"),
        ("cc", "CC, c++"),
        ("mpicc.mpich", "mpicxx.mpich, mpic++.mpich"),
        ("clang++-15", "clang++-15"),
        ("tcc", ""),
    ],
)
def test_the_compiler_that_goes_with_another(c, cxx):
    assert ", ".join(map(" ".join, cxx_commands(c.split()))) == cxx


def test_the_cxx_compilers_version_is_in_the_identity_of_cxx_regions_alone(tmp_path):
    def identity(end):
        (tmp_path / f"a{end}").touch()
        node = this_node(CpuPlatform(compiler=str(tmp_path / "icx")), tmp_path)
        return node.identity(Region("user/a", tmp_path / f"a{end}"))

    def install(name, version):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {version}")
        (tmp_path / name).chmod(0o755)

    install("icx", "one")
    assert identity(".c").compiler == "one"
    with pytest.raises(HwsweepError, match="icpx' cannot be run"):
        identity(".cpp")
    install("icpx", "two")
    assert identity(".cpp").compiler == "one; two"
