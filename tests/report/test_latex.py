"""The LaTeX beside each figure and table, for SYNTHETIC sweeps with awkward names."""

import subprocess
from itertools import product

import pandas as pd
import pytest

from hwsweep.engine.prepare import RealChanges, forget_damaged_results
from hwsweep.publish.figure_files import drawn_files
from hwsweep.publish.figure_kinds import KINDS
from hwsweep.report.latex import as_latex, captioned_figure, captioned_table
from testbed.capabilities import needs
from testbed.reports import report_of

PLATFORM = 'Ωmega_1 & "co" 50% #2.b'
REGION = r"ns::f<T[3]>$x^2~\y{ρ·²“é”語"
DOCUMENT = r"""\documentclass[%s]{article}
\usepackage{booktabs,graphicx,longtable}
\begin{document}\listoffigures\listoftables
%s
\end{document}"""


def swept(study, platform="g", region="k"):
    rows = [
        {"platform": platform, "region": region, "param.tile": tile, "time_s": tile * (1 + n / 99)}
        for tile, n in product((1, 2, 4), range(3))
    ]
    pd.DataFrame(rows).to_csv(study.root / "rows.csv", index=False)
    study.set(platforms={}, imports="rows.csv").build_imports()
    return study


def compiled(folder, body, columns="twocolumn"):
    """The text of the PDF file."""
    (folder / "paper.tex").write_text(DOCUMENT % (columns, body), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    # The second pass reads the captions back from the lists of figures and tables.
    for _ in range(2):
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]
    assert "undefined" not in done.stdout
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=folder, text=True)
    return " ".join(text.split())


@pytest.mark.slow
@needs("latex")
def test_figures_and_tables_compile_from_another_folder(study):
    chosen = {"kind": "spread", "regions": REGION, "width": "page"}
    report_of(swept(study, PLATFORM, REGION).set(figures={"my_fig": chosen}), "spread", "fastest")
    name = "mega_1-co-50-2.b"
    text = compiled(
        study.root,
        rf"""See \ref{{fig:my_fig-{name}}} and \ref{{tab:fastest-{name}}}.
        \input{{results/figures/spread-{name}.tex}}\input{{results/figures/my_fig-{name}.tex}}
        \input{{results/tables/fastest-{name}.captioned.tex}}
        \begin{{table}}\caption{{Mine}}\input{{results/tables/fastest-{name}.tex}}\end{{table}}""",
    )
    assert "See 2 and 1." in text and "Table 2: Mine" in text
    assert "Figure 1: The spread of times. Platform:" in text and "50% #2.b" in text
    assert "Selected regions: ns::f" in text
    # As the figure itself has it, which LaTeX does not set.
    assert text.count(f"Platform: {PLATFORM}.") >= 2


@pytest.mark.slow
@needs("latex")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_every_caption_and_character_compiles_and_a_long_table_loses_no_row(tmp_path, columns):
    characters = [
        chr(code) for code in (*range(1, 0x250), *range(0x370, 0x400), *range(0x2000, 0x2080))
    ]
    cells = ["".join(characters[n : n + 12]) for n in range(0, len(characters), 12)]
    table = pd.DataFrame({"row": [f"row{n}." for n in range(len(cells))], "text": cells})
    captions = [
        " ".join([kind.spec.caption, *(each.text for each in kind.spec.remarks)])
        for kind in KINDS.values()
    ]
    floats = [
        captioned_table(table[:0], f"t{n}", "Title", each) + r"\clearpage"
        for n, each in enumerate(captions)
    ]
    assert not any("(U+" in each for each in floats)
    text = compiled(
        tmp_path, "".join([captioned_table(table, "t", "Long", "Long."), *floats]), columns
    )
    assert "Table 1: Long." in text and all(row in text for row in table["row"])


@pytest.mark.parametrize(("inches", "environment"), [(3.4, "{figure}"), (7.0, "{figure*}")])
def test_a_wide_figure_spans_both_columns_and_none_is_scaled(inches, environment):
    latex = captioned_figure(inches, "time-a", "Time", "Of 50%.")
    assert rf"\begin{environment}" in latex and r"\includegraphics{time-a.pdf}" in latex
    assert r"\caption[{Time}]{Of 50\%.}\label{fig:time-a}" in latex


def test_a_bare_table_has_no_float_or_caption_of_its_own():
    latex = as_latex(pd.DataFrame({"a": [1]}), "What it shows.", "")
    assert r"\begin{table" not in latex and r"\caption" not in latex


def test_a_captioned_table_drops_an_empty_column_and_counts_its_wrapped_lines():
    table = pd.DataFrame({"Size": "", "Share (%)": [91.823, 8.177] * 10, "Best": "a=1, " * 30})
    latex = captioned_table(table, "t", "Title", "Caption.")
    assert "Size" not in latex and "\n91.8 & " in latex and r"\begin{longtable}" in latex
    assert r"\begin{tabular}" in as_latex(table, "", "")


@pytest.mark.slow
def test_a_users_latex_file_stays_and_the_figure_is_drawn_all_the_same(study):
    mine, index = (study.results / f"figures/{name}" for name in ("spread-g.tex", "index.json"))
    layout = swept(study).open().layout
    mine.parent.mkdir()
    mine.write_text("mine")
    report_of(study, "spread")
    assert mine.read_text() == "mine" and mine.with_suffix(".pdf").exists()
    # An export takes these.
    assert [path.suffix for path in drawn_files(layout)] == [".pdf", ".png", ".csv"]
    forget_damaged_results(layout, RealChanges())
    assert index.exists()

    mine.unlink()
    forget_damaged_results(layout, RealChanges())
    assert not index.exists()
    report_of(study, "spread")
    assert r"\label{fig:spread-g}" in mine.read_text() and mine.name in str(drawn_files(layout))
    report_of(study, "fastest")
    assert not mine.exists()


@pytest.mark.slow
def test_a_new_selection_changes_the_caption_although_the_numbers_stay(study):
    report_of(swept(study), "spread")
    report_of(study.set(figures={"spread": {"regions": "k*"}}), "spread")
    assert "Selected regions: k{*}." in (study.results / "figures/spread-g.tex").read_text()
