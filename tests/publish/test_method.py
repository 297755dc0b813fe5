"""The report and the export state the method that the rows were measured with."""

import json

import pytest

from testbed.capabilities import needs
from testbed.studies import Page


@pytest.mark.slow
@needs("compiler")
def test_a_changed_config_does_not_change_the_stated_method(study):
    def stated():
        assert study.command("export").returncode == 0
        names = ("config.json", "_study/config/config.json")
        configs = (json.loads((study.results / "export" / name).read_text()) for name in names)
        return [(config["warmup"], config["rounds"]) for config in configs]

    before = study.set(warmup=0, rounds=2, repetitions=10).collect()
    done = study.set(warmup=50, rounds=10).run()
    assert len(study.rows()) == len(before)
    assert "measured with warmup 0 and rounds 2" in done.stderr
    text = Page(study.results / "report.html").text
    assert "10 repetitions in 2 rounds, after 0 to warm up" in text and "after 50" not in text
    assert stated() == [(0, 2), (0, 2)]

    study.set(regions=["stream/triad", "stream/copy"]).run()
    text = Page(study.results / "report.html").text
    assert "in 10 rounds, after 50 to warm up, in the order of seed 0: stream/copy" in text
    assert stated() == [([0, 50], [2, 10]), (0, 2)]
