"""A study in a folder whose name the locale does not spell as UTF-8 does."""

import os

import pytest

from hwsweep.advice.document import read_advice
from hwsweep.files import write_json
from testbed.capabilities import needs
from testbed.own_programs import built
from testbed.studies import StudyFolder, hwsweep

pytestmark = needs("compiler")
# As under Latin-1, which few machines have installed, paths are then not UTF-8.
ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


@pytest.mark.slow
def test_a_program_and_a_region_are_probed_and_tables_converted(tmp_path):
    study = StudyFolder(tmp_path / os.fsdecode("étude".encode()))
    program = built(study.root, 'int main(void) { _Pragma("omp parallel") getpid(); }')
    region = study.add_region("own", run="getpid();", state="#include <unistd.h>")
    study.set(regions=[region], programs={"p": str(program.relative_to(study.root))})
    table, parquet, again = (study.root / each for each in ("a.csv", "b.parquet", "c.csv"))
    table.write_text("region,threads,time_s\nloop,1,0.25\n")
    for words in (
        ("run", "-C", study.root, "probes"),
        ("import", table, "-o", parquet),
        ("import", parquet, "-o", again),
    ):
        done = hwsweep(*words, env=ASCII, errors="replace")
        assert done.returncode == 0, done.stderr
    assert '"main.0"' in (study.results / "store/local/p/_program.json").read_text()
    assert "0.25" in again.read_text()


def test_saved_advice_keeps_a_path_that_is_not_utf8(tmp_path):
    path = os.fsdecode(b"/\xe9tude/a.c")
    advice = {"format_version": 1, "platform": "p", "counter_source": "none", "counters": []}
    advice |= {"objective": "time", "regions": [{"name": "main", "file": path}]}
    write_json(tmp_path / "a.json", advice)
    assert read_advice(tmp_path / "a.json").regions[0].file == path
