"""Programs with parameters, builds, metrics and checks of their own, on real binaries."""

import json
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest

from hwsweep.errors import HwsweepError
from hwsweep.formats.export.bundle import STUDY
from hwsweep.measure.launch import wrapper
from hwsweep.project.study import open_study
from hwsweep.project.survey import survey
from hwsweep.publish.pinned_study import pin_study
from hwsweep.sweeps.pinning import reopen_failures
from hwsweep.sweeps.plan import plan_platform
from testbed.studies import CHECKOUT

pytestmark = pytest.mark.needs("compiler", "two cores")

SOURCE = r"""
#include <stdio.h>
#if LEVEL == 2
#include "two.h"
#elif LEVEL == 3
#error no third level
#endif
int main(void) { printf("Level: %d\n", LEVEL); }
"""


@pytest.fixture
def study(study, tmp_path_factory):
    study.share_builds(tmp_path_factory)
    return study.set(regions=[])


def script(study, text, arguments="", name="app.sh", **keys):
    """It notes each run's arguments in runs.log."""
    note = f'{{ printf "%s\\037" "$@"; printf "\\036"; }} >> "{study.root}/runs.log"'
    (study.root / name).write_text(f"{note}\n{text}\n")
    return study.set(programs={"app": {"command": f"sh {name} {arguments}"} | keys})


def edited(study, **keys):
    study.platform["programs"]["app"] |= keys
    return study.set()


def runs(study):
    """Since the last look."""
    log = study.root / "runs.log"
    text = log.read_text() if log.exists() else ""
    log.unlink(missing_ok=True)
    return [run.split("\x1f")[:-1] for run in text.split("\x1e")[:-1]]


def outcomes(rows, name):
    last = rows.sort_values("repetition").groupby(f"param.{name}").last()
    return {value: (row["status"], row["error"]) for value, row in last.iterrows()}


def test_values_reach_the_program_whole_and_only_declared_names_are_replaced(study):
    values = ["a b", "$(touch pwned); 'x' \"y\"", "", "{n}", "1.10", "é\n*"]
    keys = {"parameters": {"v": values, "n": [7], "more": [["-a", "b c"]]}, "repetitions": 1}
    text = 'test "$V" = "<$1>"'
    rows = script(study, text, "{v} {other} ${size} {size}{n} {more}", env={"V": "<{v}>"}, **keys)
    rows = rows.collect()
    assert set(rows["status"]) == {"ok"} and set(rows["param.v"]) == set(values)
    assert {tuple(run) for run in runs(study)} == {
        (value, "{other}", "${size}", "default7", "-a", "b c") for value in values
    }
    assert set(rows["region"]) == {"app/run"} and set(rows["param.n"]) == {7}
    assert (rows["time_s"] > 0).all() and (rows["metric.peak_memory_bytes"] > 1e5).all()


@pytest.mark.parametrize(
    ("threads", "cores_used", "warns"), [([1, 2], 2, True), ([1, 2], 1.2, False), ([1], 2, False)]
)
def test_a_program_that_ignores_its_thread_count_is_named(
    study, monkeypatch, caplog, threads, cores_used, warns
):
    """Each run gets SYNTHETIC seconds, since other load would lower its real share of the CPUs."""
    parse = wrapper.parse_record
    seconds = {"seconds": 1, "own_s": 0, "cpu_s": cores_used}
    monkeypatch.setattr(wrapper, "parse_record", lambda text: replace(parse(text), **seconds))
    script(study.set(threads=threads), "", "{n}", parameters={"n": [1]}, repetitions=1).collect()
    assert ("app used more cores" in caplog.text) == warns


def test_each_way_to_fail_has_its_status_and_cause(study):
    text = """case $1 in
      fine) echo "Rate: 1"; echo "Rate: 1,234,567"; echo PASSED; exit 1;;
      fortran) echo "Rate: -1.5D+03" >&2; echo PASSED;;
      zero) echo "Rate: 0"; echo PASSED;;
      wrong) echo "Rate: 9"; echo FAILED;;
      silent) echo PASSED;;
      nan) echo "Rate: nan"; echo PASSED;;
      status) echo "gave up"; exit 2;;
    esac"""
    modes = ["status", "fine", "fortran", "zero", "wrong", "silent", "nan"]
    keys = {"metrics": {"rate": r"Rate: (\S+)"}, "check": "PASSED", "exit_status": [0, 1]}
    rows = script(study, text, "{mode}", parameters={"mode": modes}, **keys).collect()
    ok = rows[rows["status"] == "ok"]
    assert dict(zip(ok["param.mode"], ok["metric.rate"], strict=True)) == {
        "fine": 1234567,
        "fortran": -1500,
        "zero": 0,
    }
    failed = outcomes(rows[rows["status"] != "ok"], "mode")
    assert failed["status"] == ("run_failed", "exit status 2: gave up")
    assert failed["wrong"][0] == "wrong_result" and "FAILED" in failed["wrong"][1]
    assert failed["silent"][0] == "run_failed" and "rate was not found" in failed["silent"][1]
    assert failed["nan"] == ("run_failed", "the metric rate is 'nan', which is no finite number")
    assert rows.loc[rows["status"] != "ok", "metric.rate"].isna().all()


def test_runs_share_no_output_and_spare_the_users_files(study):
    (study.root / "out").mkdir()
    kept = {"deck": "in\n", "result": "mine\n", "out/old": "mine\n"}
    for name, content in kept.items():
        (study.root / name).write_text(content)
    (study.root.parent / "beside").write_text("1")
    text = """set -e; test ! -e fresh; test ! -e out/new; test -e "$2"; grep -q in deck
    echo 1 > fresh; echo 1 > out/new; echo $1 > result; echo 1 > out/old; echo said $1"""
    (study.root / "check.sh").write_text('grep -q "said $1" && test $(cat result) = 1')
    keys = {"parameters": {"n": [1, 2]}, "check": {"command": "sh check.sh {n}"}}
    rows = script(study, text, "{n} ../beside", **keys).collect()
    assert list(rows.sort_values("param.n")["status"]) == ["ok", "ok", "wrong_result"]
    assert {name: (study.root / name).read_text() for name in kept} == kept
    assert not (study.root / "fresh").exists() and not (study.root / "out/new").exists()
    assert not [path for path in (study.results / "work/scratch").rglob("*") if path.is_file()]
    (study.root / "deck").write_text("in another way")
    assert len(study.collect()) == 2 * len(rows)


def with_build(study):
    (study.root / "app.c").write_text(SOURCE)
    (study.root / "two.h").write_text("")
    (study.root / "cc.sh").write_text(f'echo $1 >> "{study.root}/builds.log"; exec gcc "$@"')
    program = {
        "build": "sh cc.sh -DLEVEL={level} -static app.c -o {build}/a && mv {build}/a {build}/app",
        "command": "{build}/app {x}",
        "sizes": {"a": "1", "b": "2"},
        "parameters": {"level": [1, 2, 3], "x": [1, 2]},
        "metrics": {"level": r"Level: (\d)"},
        "repetitions": 1,
    }
    return study.set(programs={"app": program})


def builds(study):
    log = study.root / "builds.log"
    made = sorted(line[-1] for line in log.read_text().split()) if log.exists() else []
    log.unlink(missing_ok=True)
    return made


@pytest.mark.slow
def test_each_build_is_made_once_and_an_edit_to_any_source_counts(study):
    rows = with_build(study).collect()
    assert builds(study) == ["1", "2", "3"] and len(rows) == 12
    ok = rows[rows["status"] == "ok"]
    assert len(ok) == 8 and (ok["metric.level"] == ok["param.level"]).all()
    status, error = outcomes(rows, "level")[3]
    assert status == "compile_failed" and "no third level" in error

    assert len(edited(study, parameters={"x": [1, 2, 3], "level": [1, 2, 3]}).collect()) == 18
    assert not builds(study)
    reopen_failures(study.open())
    study.collect()
    assert builds(study) == ["3"]

    # Only the second build reads it, which the probe never made.
    identities = set(study.rows()["identity"])
    (study.root / "two.h").write_text("int two;")
    assert study.open().unknown_programs("local")
    rows = study.collect()
    assert "2" in builds(study) and len(set(rows["identity"]) - identities) == 2
    (study.root / "two.h").write_text("")
    assert len(study.collect()) == len(rows)
    assert {e.held.parts[0].path.parent.name for e in survey(study.open(), "local")[0].shards} == (
        identities
    )


@pytest.mark.slow
def test_make_does_not_link_another_builds_objects(study):
    with_build(study)
    rules = "app: app.o\n\tgcc app.o -o '$(OUT)/app'\napp.o: app.c\n\tgcc -c -DLEVEL=$(L) app.c\n"
    (study.root / "Makefile").write_text(rules)
    keys = {"build": "make L={level} OUT={build}", "parameters": {"level": [1, 4], "x": 1}}
    rows = edited(study, **keys).collect()
    assert sorted(rows["metric.level"]) == sorted(rows["param.level"]) == [1, 1, 4, 4]


def with_optional_include(study):
    """Its program prints F, which local.mk may set."""
    # Other tests' records would be taken for this study's earlier builds.
    (study.results / "work/build").unlink()
    rules = "F = 1\n-include local.mk\nall:\n\techo echo v $(F) > '$(OUT)/app'\n"
    (study.root / "Makefile").write_text(rules)
    program = {"command": "sh {build}/app", "repetitions": 1, "parameters": {"k": [1]}}
    program |= {"build": "make OUT={build}", "env": {"CFLAGS": "{k}"}, "metrics": {"v": "v (.*)"}}
    return study.set(programs={"app": program})


def values_by_identity(study):
    return sorted(study.collect().groupby("identity")["metric.v"].agg(list), key=len)


@pytest.mark.slow
@pytest.mark.parametrize(("comes", "work_is_kept"), [(True, True), (False, True), (True, False)])
def test_an_optional_source_that_comes_or_goes_mixes_no_builds(study, comes, work_is_kept):
    local = study.root / "local.mk"
    if not comes:
        local.write_text("F = 9")
    with_optional_include(study).collect()
    if not work_is_kept:
        shutil.rmtree(study.results / "work")
    local.write_text("F = 9") if comes else local.unlink()
    assert len(edited(study, parameters={"k": [1, 2]}).collect()) == 1
    assert "local.mk has come or gone" in str(
        study.read_json("manifests/local/app/run/default.json")
    )
    assert values_by_identity(study) == ([[1], [9, 9]] if comes else [[9], [1, 1]])


@pytest.mark.slow
def test_the_probe_of_a_new_size_notices_a_source_that_has_gone(study):
    (study.root / "local.mk").write_text("F = 9")
    edited(with_optional_include(study), sizes={"a": "1"}).collect()
    (study.root / "local.mk").unlink()
    with pytest.raises(HwsweepError, match=r"local\.mk has come or gone"):
        edited(study, sizes={"a": "1", "b": "2"}).collect()
    assert sorted(values_by_identity(study)) == [[1], [1], [9]]


@pytest.mark.slow
def test_a_generated_file_is_a_source_once_it_is_edited(study):
    with_optional_include(study)
    (study.root / "setup.sh").write_text("test -f local.mk || echo F = 2 > local.mk")
    edited(study, build="sh setup.sh && make OUT={build}").collect()
    shutil.rmtree(study.results / "work")
    assert len(edited(study, parameters={"k": [1, 2]}).collect()) == 2
    (study.root / "local.mk").write_text("F = 9")
    edited(study, parameters={"k": [1, 2, 3]}).collect()
    assert values_by_identity(study) == [[2, 2], [9, 9, 9]]


@pytest.mark.slow
def test_files_that_builds_leave_in_a_shared_tree_cost_no_run(study):
    """As cmake does, it replaces a file only if that would differ, and by renaming another."""
    configure = """test "$(cat conf.h)" = $1 || echo $1 > conf.h
    cat *.d; echo $1 > new; mv new $2.d; echo > "$3/app" """
    (study.root / "configure.sh").write_text(configure)
    (study.results / "work/build").unlink()

    def collect(*values):
        keys = {"command": "sh {build}/app", "parameters": {"n": [*values]}, "repetitions": 1}
        programs = {p: keys | {"build": f"sh configure.sh {{n}} {p} {{build}}"} for p in "ab"}
        return len(study.set(programs=programs).collect())

    assert collect(1, 2) == 4
    shutil.rmtree(study.results / "work")
    assert collect(2, 3, 1) == 6 == collect(2, 3, 1)


@pytest.mark.slow
def test_what_another_programs_build_makes_is_a_source(study):
    keys = {"command": "sh {build}/app", "metrics": {"v": "v (.*)"}, "repetitions": 1}
    first = keys | {"build": "cp text shared.o && cp shared.o {build}/app"}
    study.set(programs={"first": first, "second": keys | {"build": "cp shared.o {build}/app"}})
    for value in (1, 2):
        (study.root / "text").write_text(f"echo v {value}")
        study.collect()
    assert sorted(study.collect().query("region == 'second/run'")["metric.v"]) == [1, 2]


@pytest.mark.slow
def test_a_build_that_hides_its_failure_does_not_pass_for_the_one_before(study):
    build = "sh -c 'gcc -DLEVEL={level} app.c -o app; true' && cp app {build}"
    rows = edited(with_build(study), build=build, parameters={"level": [1, 3], "x": 1}).collect()
    found = outcomes(rows, "level")
    assert found[1][0] == "ok" and found[3][0] == "compile_failed"
    assert "no third level" in found[3][1]


def test_metrics_can_come_from_a_file_that_this_very_run_wrote(study):
    (study.root / "result-old.txt").write_text("Rate: 5")
    keys = {"metrics": {"rate": r"Rate: (.*)"}, "output_files": "result-*.txt"}
    text = 'test $1 = 0 || echo "Rate: $1" > result-$$.txt'
    rows = script(study, text, "{x}", parameters={"x": [1, 0]}, **keys).collect()
    assert outcomes(rows, "x")[0][0] == "run_failed" and set(rows["metric.rate"].dropna()) == {1}
    (study.root / "result-2.txt").write_text("mine")
    keys["parameters"] = {"x": [1, 2]}
    script(study, 'echo "Rate: $1" > result-$1.txt', "{x}", **keys).collect()
    assert (study.root / "result-2.txt").read_text() == "mine"


def test_a_file_under_output_files_can_be_read_and_is_never_replaced(study):
    (study.root / "input.txt").write_text("7")
    (study.root / "result.txt").write_text("mine")
    (study.root / "result.txt").chmod(0o755)
    keys = {"metrics": {"v": r"v (\d)"}, "repetitions": 2}
    (study.results / "mine.txt").write_text("")
    keys["output_files"] = ["*.txt", "results/*.txt"]
    rows = script(study, 'echo "v $(cat input.txt || echo 1)" > result.txt', **keys).collect()
    assert set(rows["metric.v"]) == {7} and (study.root / "result.txt").read_text() == "mine"


def test_extending_runs_only_what_is_new_whatever_kind_its_values_are(study):
    script(study, "", "{a} {b}", parameters={"a": [1, 2], "b": [1, 2]}, constraints=["a <= b"])
    assert len(study.collect()) == 6
    runs(study)
    edited(study, parameters={"b": [2, 1], "a": [1, 2, 0.5]}).collect()
    assert sorted(runs(study)) == [["0.5", "1"]] * 2 + [["0.5", "2"]] * 2
    constraints = ["a != 2 or b == 2", "a != 'fast' or b == 1"]
    keys = {"parameters": {"a": [1, 2, 0.5, "fast"], "b": [1, 2]}, "constraints": constraints}
    edited(study, objective={"min": "peak_memory"}, **keys).collect()
    assert runs(study) == [["fast", "1"]] * 2
    dataset = study.build_dataset()
    table = pd.read_parquet(study.results / "dataset/local/configurations.parquet")
    assert len(table) == 6 and set(table["executions"]) == {2} and not dataset["incomplete"]


def test_a_file_that_only_one_value_names_counts_as_an_input(study):
    for name in "ab":
        (study.root / name).write_text(name)
    script(study, "", "--mesh={mesh}", parameters={"mesh": ["a"]}, repetitions=1).collect()
    assert len(edited(study, parameters={"mesh": ["a", "b"]}).collect()) == 2
    (study.root / "b").write_text("finer")
    assert len(study.collect()) == 4
    (study.root / "a").unlink()
    (study.results / "store/local/app/_program.json").unlink()
    assert len(edited(study, parameters={"mesh": ["b"]}, repetitions=2).collect()) == 5
    (study.root / "b").unlink()
    assert not study.open().unknown_programs("local")


def test_a_list_is_another_value_than_its_words_in_one_string(study):
    script(study, "", "{v}", parameters={"v": ["-n 5"]}, repetitions=1).collect()
    runs(study)
    edited(study, parameters={"v": [["-n", "5"]]}).collect()
    assert runs(study) == [["-n", "5"]]


def test_threads_come_from_the_platform_unless_the_program_states_them(study):
    text = 'echo "Threads: $OMP_NUM_THREADS"'
    metrics = {"seen": r"Threads: (\d+)"}
    study.set(threads=[1, 2], rounds=1)
    for keys, expected in [
        ({"parameters": {"x": 1}, "env": {"X": "{x}"}}, [1, 2]),
        ({"parameters": {"threads": [2, 4096]}}, [2]),
        ({"parameters": {"t": [1]}, "env": {"OMP_NUM_THREADS": "{t}"}}, [1]),
    ]:
        shutil.rmtree(study.results / "store", ignore_errors=True)
        rows = script(study, text, metrics=metrics, **keys).collect()
        assert sorted(rows["param.threads"]) == expected
        assert (rows["param.threads"] == rows["metric.seen"]).all()
    keys = {"parameters": {"threads": [1, 4096]}, "env": {}}
    plan = plan_platform(edited(study, **keys).open(), "local")
    assert "1 of the 2 configurations of app are left out" in " ".join(plan.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("shift", [1000, 0])
def test_a_guided_search_keeps_its_budget_and_starts_from_other_platforms(study, shift):
    text = f'echo "Score: $(({shift} - ($1 - 6) * ($1 - 6) - ($2 - 3) * ($2 - 3)))"'
    keys = {"metrics": {"score": r"Score: (\S+)"}, "objective": {"max": "score"}, "repetitions": 1}
    script(study, text, "{x} {y}", parameters={"x": [*range(8)], "y": [*range(5)]}, **keys)
    guided = study.platform["programs"]["app"] | {"search": "guided", "budget": 3}
    study.config["platforms"]["next"] = study.platform | {"programs": {"app": guided}}
    opened = study.set().open()
    study.collect()
    opened = study.open()
    pending = {*opened.shards("local"), *opened.shards("next")}
    assert opened.target("next", "app/run").waits_for("default", pending) == opened.shards("local")
    rows = study.rows().query("platform == 'next'")
    assert len(rows) == 3 and rows["metric.score"].max() == shift
    assert set(rows["chosen_by"]) == {"guided"}
    runs(study)
    guided["budget"] = 5
    assert len(study.set().collect().query("platform == 'next'")) == 5 and len(runs(study)) == 2
    study.build_dataset("next")
    assert list(pd.read_csv(study.results / "dataset/next/labels.csv")["partial"]) == [True]


def test_a_configuration_that_failed_in_a_later_round_guides_no_search(study):
    once = study.root / "once"
    text = f'[ $1 = 9 ] && ! mkdir "{once}" && exit 1; echo "Score: $1"'
    keys = {"metrics": {"score": r"Score: (\S+)"}, "objective": {"max": "score"}, "repetitions": 2}
    script(study.set(warmup=0), text, "{x}", parameters={"x": [1, 5, 9]}, **keys)
    guided = study.platform["programs"]["app"] | {"search": "guided", "budget": 1}
    study.config["platforms"]["next"] = study.platform | {"programs": {"app": guided}}
    rows = study.set().collect()
    assert set(rows.query("platform == 'local' and `param.x` == 9")["status"]) == {
        "ok",
        "run_failed",
    }
    assert set(rows.query("platform == 'next'")["param.x"]) == {5}


def test_a_random_search_runs_nothing_beyond_its_budget(study):
    keys = {"parameters": {"x": [*range(50)]}, "search": "random", "budget": 4}
    rows = script(study, "", "{x}", **keys).collect()
    assert len(rows) == 8 and {int(x) for (x,) in runs(study)} == set(rows["param.x"])
    assert len(edited(study, budget=5).collect()) == 10


def test_a_plain_command_of_any_kind_gets_its_whole_run(study):
    subprocess.run(
        ["gcc", "-static", "-xc", "-", "-o", study.root / "static"],
        input=b"int main(void) {}",
        check=True,
    )
    rows = study.set(programs={"static": "./static", "nap": "sleep 0.05"}).collect()
    assert set(rows["region"]) == {"static/run", "nap/run"} and set(rows["calls"]) == {1}
    assert rows.loc[rows["region"] == "nap/run", "time_s"].min() >= 0.05


@pytest.mark.slow
@pytest.mark.needs("papi")
def test_a_whole_run_and_its_marked_regions_are_counted(study):
    shutil.copytree(CHECKOUT / "examples/application", study.root, dirs_exist_ok=True)
    program = open_study(study.root).config.cpu("local").programs["heat"].model_dump(mode="json")
    program |= {"sizes": {"tiny": "200 30"}, "repetitions": 1, "constraints": []}
    program["parameters"] = {"opt": 1, "rows": [4, 8], "width": 16}
    rows = study.set(programs={"heat": program}, counters="papi", events="perf::TASK-CLOCK")
    rows = rows.collect().set_index(["region", "param.rows"]).sort_index()
    whole, step = rows.loc["heat/run"], rows.loc["heat/step"]
    assert set(rows["status"]) == {"ok"} and set(step["calls"]) == {30}
    assert (whole["metric.rate"] > 0).all() and step["metric.rate"].isna().all()
    assert (rows["counter.perf::TASK-CLOCK"] > 0).all()


def test_an_export_s_copy_has_the_rows_and_no_secret(study):
    keys = {
        "parameters": {"where": ["/home/ada/mesh", "b"]},
        "env": {"LICENCE": "hunter2", "WHERE": "/opt/site/{where}"},
        "build": "true --token=hunter3 /opt/site/lib",
        "check": {"command": "true /opt/site/answer"},
    }
    script(study, "", **keys).collect()
    study.build_dataset()
    pin_study(study.open(), study.root.parent / "export")
    copy = study.root.parent / "export" / STUDY
    (state,) = survey(open_study(copy), "local")
    assert not state.missing and state.shards[0].stored == 4
    texts = [json.dumps(json.loads(path.read_text())) for path in copy.rglob("*.json")]
    texts += [pd.read_parquet(path).to_csv() for path in copy.rglob("*.parquet")]
    assert not [w for w in ("hunter", "/opt/site", "ada/") if any(w in text for text in texts)]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"command": "a {blok}", "parameters": {"block": 1}}, "has {block}.*{blok} misspelt"),
        ({"build": "cc -O{o} a.c", "parameters": {"o": [1, 2]}}, "folder {build}"),
        ({"metrics": {"rate": "Rate"}}, "one pair of brackets"),
        ({"check": "(PASSED"}, "no regular expression"),
        ({"metrics": {"rate": "(.)"}, "objective": {"max": "rat"}}, "Did you mean 'rate'"),
        ({"search": "guided"}, "give both"),
        ({"constraints": ["thread > 1"]}, "unknown name 'thread'"),
        ({"constraints": ["__import__('os')"]}, "not allowed"),
        (
            {"command": "a {x}", "parameters": {"x": "false"}, "constraints": "not x"},
            "neither true",
        ),
        ({"command": "a {x}", "parameters": {"x": ["1", "1.0"]}}, "one value"),
        ({"parameters": {"threads": ["many"]}}, "whole numbers"),
        ({"command": "mpirun -n 2 a", "parameters": {"ranks": [1, 2]}}, "runs on 2 ranks"),
        ({"command": "mpirun -n 2 a {x}", "parameters": {"x": [[":"], "b"]}}, "the value ':'"),
        ({"env": {"X": {"x": None}}}, "needs quotes"),
        ({"parameters": {name: [*range(30)] for name in "abcd"}}, "the limit is 200,000"),
    ],
)
def test_the_config_refuses_what_would_mislead(study, keys, cause):
    with pytest.raises(HwsweepError, match=f"programs.app.*{cause}"):
        study.set(programs={"app": {"command": "a"} | keys}).open()
