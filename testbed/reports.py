"""A study's figures and page, made in this process; and a page as a real browser shows it."""

import html
import json
import os
import re
import subprocess

import pandas as pd
import pytest

from hwsweep.analyses.analysis import Analysis
from hwsweep.commands.export import export
from hwsweep.publish.figure_kinds import choices
from hwsweep.publish.figures import write_figures
from hwsweep.publish.report import write_report
from testbed.studies import Page

_PROBE = """<!doctype html><body><script>
const found = {}, ACTIONS = %s;
for (const width of [1920, 1200, 420]) {
  const frame = Object.assign(document.createElement("iframe"), {width, height: 800, src: %s});
  frame.onload = () => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    all("details").forEach(each => each.open = true);
    const ids = all("[id]").map(each => each.id);
    found[width] = {
      headings: all("h2").map(each => each.textContent),
      pictures: all("img").length,
      broken: all("img").filter(each => !each.naturalWidth).length,
      dead_links: all("a").map(each => each.getAttribute("href"))
        .filter(link => !ids.includes(link.slice(1))),
      repeated_ids: ids.filter((id, place) => ids.indexOf(id) != place),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      requests: frame.contentWindow.performance.getEntriesByType("resource").length,
      active: all("script, iframe, object, link, [onerror], [onload]").length
        - all("#best-table").length,
      // The share of the column's width that each row of figures and captions spans.
      filled: all("figure").map(one => {
        const beside = [...one.parentNode.children].filter(each => each.offsetTop == one.offsetTop);
        const parts = beside.flatMap(each => [...each.children]);
        const right = Math.max(...parts.map(each => each.getBoundingClientRect().right));
        const row = one.parentNode.getBoundingClientRect();
        return (right - row.left) / row.width;
      }),
      text: page.body.innerText,
    };
    found[width].tables = ACTIONS.map(([column, typed]) => {
      if (column) all("#best-table th button").find(each => each.textContent == column).click();
      else Object.assign(all(".filter input")[0], {value: typed}).dispatchEvent(new Event("input"));
      const rows = all("#best-table tbody tr").filter(each => each.offsetHeight);
      return rows.map(row => [...row.cells].map(cell => cell.innerText.trim()));
    });
    document.title = JSON.stringify(found);
  };
  document.body.append(frame);
}
</script>"""


def report_of(study, *kinds):
    """With the model jobs that have run, and with only those kinds of figure if any are named."""
    planned = Analysis.jobs
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Analysis, "jobs", lambda *a: {p: j for p, j in planned(*a).items() if p.exists()}
        )
        patch.setattr(
            "hwsweep.publish.figures.choices",
            lambda keys: {n: c for n, c in choices(keys).items() if not kinds or c.kind in kinds},
        )
        write_figures(study.open())
        write_report(study.open())
    return Page(study.results / "report.html")


def write_export(study, output=None):
    """Of the results as they are, without a run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hwsweep.commands.export.run", lambda *_, **__: None)
        return export(study.root, output, None, False)[0]


def numbers(study, name):
    return pd.read_csv(study.results / f"figures/{name}.csv")


def in_browser(report, scratch, actions=()):
    """What Chromium makes of it at 1,200 px, once it is sound there and at two other widths.

    An action on the table of best settings is (heading to click, None) or (None, text to type).
    """
    (scratch / "alone.html").write_bytes(report.read_bytes())
    (scratch / "probe.html").write_text(_PROBE % (json.dumps(actions), json.dumps("alone.html")))
    command = [
        *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *["--no-sandbox"] * (os.geteuid() == 0),
        *(f"--user-data-dir={scratch}/profile", "--allow-file-access-from-files", "--dump-dom"),
        (scratch / "probe.html").as_uri(),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    screens = json.loads(html.unescape(re.search("<title>(.*?)</title>", done.stdout, re.S)[1]))
    for width in ("1920", "1200", "420"):
        faults = ("broken", "dead_links", "repeated_ids", "overflow", "requests", "active")
        assert {name: screens[width][name] for name in faults if screens[width][name]} == {}, width
    return screens["1200"]


def own_table(study, columns, rounds=3):
    """The report's text for made-up rows in hwsweep's own CSV. Each round adds their `drift`."""
    given = pd.DataFrame(columns).rename(columns=lambda name: name.replace("__", "."))
    rows = pd.concat(given.assign(round=n, repetition=n) for n in range(rounds))
    rows["time_s"] *= 1 + rows["round"] * rows.pop("drift")
    rows = rows.assign(platform="node", size="", group="time", status="ok")
    rows.assign(counter_source="none").to_csv(study.root / "rows.csv", index=False)
    study.set(platforms={}, imports="rows.csv", objective="time").build_imports()
    return report_of(study, "labels").text
