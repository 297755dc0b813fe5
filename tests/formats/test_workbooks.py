"""Excel workbooks. All numbers are made up."""

import datetime
import logging
import zipfile

import pytest
from openpyxl import Workbook
from openpyxl.chart import BarChart

from hwsweep.errors import HwsweepError
from hwsweep.formats.archives import workbook
from hwsweep.formats.archives.unpacking import unpack
from testbed.imports import imported

TABLE = [["threads", "time_s"], [1, 1.234], [2.0, 4.0]]
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved(tmp_path):
    def save(change=None, **sheets):
        book = Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if change:
            change(book)
        book.save(tmp_path / "book.xlsx")
        return (tmp_path / "book.xlsx").relative_to(tmp_path)

    return save


def edited(path, old, new, part=SHEET):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old.encode() in parts[part]
    parts[part] = parts[part].replace(old.encode(), new.encode())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def texts(*paths):
    return {each.name: each.path.read_text() for each in unpack(paths, paths[0].parent)}


@pytest.mark.parametrize("decimal", [None, "point", "comma"])
def test_numbers_are_what_the_cells_store(saved, decimal):
    def display(book):
        book.active["B2"].number_format = "#,##0"

    rows = imported(saved(display, Sheet1=TABLE), decimal=decimal)
    assert rows[["region", "param.threads", "time_s"]].to_numpy().tolist() == [
        ["book", 1, 1.234],
        ["book", 2, 4.0],
    ]


def test_each_sheet_with_a_table_is_a_file_and_the_others_are_named(saved, caplog):
    def change(book):
        book["old"].sheet_state = "hidden"
        book.create_chartsheet("plot").add_chart(BarChart())

    path = saved(
        change, solve=TABLE, fft=TABLE[:2], old=TABLE, blank=[], words=[["a", "b"]], Notes=TABLE
    )
    with caplog.at_level(logging.INFO):
        assert imported(path)["region"].tolist() == ["fft", "solve", "solve"]
    for said in ("old: hidden", "blank: empty", "words: no table", "Notes: notes", "plot: a chart"):
        assert f"Passed over book.xlsx/{said}" in caplog.text


@pytest.mark.parametrize(
    ("value", "shown", "text"),
    [
        (0.1234567890123456, "0.0", "0.1234567890123456"),
        (123456789012345, "0.00E+00", "123456789012345"),
        (0.85, "0%", "0.85"),
        (2.5, '0.0 "ms"', "2.5"),
        (True, "General", "TRUE"),
        ("#DIV/0!", "General", "#DIV/0!"),
        ('a "b",\nc', "General", '"a ""b"", c"'),
        (datetime.datetime(2020, 3, 4, 5, 6), "yyyy-mm-dd", "2020-03-04 05:06:00"),
        (datetime.time(14, 3, 22), "h:mm:ss", "14:03:22"),
        (90061.5 / 86400, "[h]:mm:ss", "90061.5 s"),
        (1.234567 / 86400, "mm:ss.0", "1.234567 s"),
    ],
)
def test_kinds_of_cell(saved, value, shown, text):
    def display(book):
        book.active["B1"].number_format = shown

    assert texts(saved(display, s=[[1, value]])) == {"book.xlsx": f"1,{text}\n"}


def test_a_message_has_the_number_of_the_row(saved):
    rows = [["A title"], [], *([None, *row] for row in TABLE), [], [None, 4, "#REF!"]]
    with pytest.raises(HwsweepError, match=r"book.xlsx/b, line 7: .*#REF!"):
        imported(saved(a=TABLE, b=[[None, *row] for row in rows[:1]] + rows[1:]))


def test_a_merged_name_holds_for_its_rows_and_a_merged_measurement_for_one(saved):
    def merge(book):
        for cells in ("A2:A3", "B2:B3", "D2:D1048576"):
            book.active.merged_cells.add(cells)

    path = saved(merge, s=[["kernel", "size", "n", "mean"], ["lu", 64, 1, 1.5], [None, None, 2]])
    assert texts(path) == {"book.xlsx": "kernel,size,n,mean\nlu,64,1,1.5\nlu,64,2,\n"}


def test_a_formula_needs_its_stored_result(saved):
    path = saved(s=[*TABLE, [4, "=B3/2"]])
    with pytest.raises(HwsweepError, match="s: the formula in cell B4 has no stored result"):
        imported(path)
    with pytest.raises(HwsweepError, match="cell B4 has no stored result"):
        imported(edited(path, "</f><v />", "</f><v>0</v>"))
    assert imported(edited(path, "<v>0</v>", "<v>2</v>"))["time_s"].tolist() == [1.234, 4, 2]


@pytest.mark.parametrize(("text", "decimal"), [("1,234", None), ("1.234", "comma")])
def test_text_among_numbers_is_never_guessed(saved, text, decimal):
    with pytest.raises(HwsweepError, match=r"cell B4 .* is text among numbers"):
        imported(saved(s=[*TABLE, [4, text]]), decimal=decimal)


def test_numbers_that_are_all_text_follow_the_option(saved):
    path = saved(s=[["threads", "time_s"], [1, "1,234"]])
    assert imported(path, decimal="comma")["time_s"].tolist() == [1.234]


def test_within_a_zip_and_beside_a_lock_file(saved):
    path = saved(s=TABLE)
    lock = path.with_name("~$book.xlsx")
    lock.write_bytes(b"\x04user\0\0")
    with zipfile.ZipFile("runs.zip", "w") as archive:
        archive.write(path)
        archive.write(lock)
    assert list(texts(path.with_name("runs.zip"))) == ["runs.zip/book.xlsx"]
    assert list(texts(path, lock)) == ["book.xlsx"]


@pytest.mark.parametrize("claimed", ["A1:XFD1048576", "A1"])
def test_the_size_that_a_sheet_claims_does_not_matter(saved, claimed):
    assert len(imported(edited(saved(s=TABLE), "A1:B3", claimed))) == 2


def test_limits(saved, monkeypatch):
    with pytest.raises(HwsweepError, match="damaged"):
        imported(edited(saved(s=TABLE), 'r="B3"', 'r="B999999999999"'))
    with pytest.raises(HwsweepError, match="damaged"):
        imported(edited(saved(s=TABLE), "<worksheet", '<!DOCTYPE a [<!ENTITY b "c">]><worksheet'))
    with pytest.raises(HwsweepError, match="spans more than 50,000,000 cells"):
        imported(edited(saved(s=TABLE + [[1, 2]] * 4000), 'r="B3"', 'r="XFD3"'))
    monkeypatch.setattr(workbook, "_XML_BYTES", 1000)
    with pytest.raises(HwsweepError, match="expands past a workbook's limit"):
        imported(saved(s=TABLE))


def test_a_workbook_without_a_table_is_refused(saved):
    with pytest.raises(HwsweepError, match="none of its visible sheets has a table"):
        imported(saved(s=[["only", "words"]]))


def test_patterns_reach_sheets(saved):
    path = saved(gcc=TABLE, clang=[TABLE[0], [1, 5.5], [2, 9.5]])
    with pytest.raises(HwsweepError, match=r"the pattern 'book.xlsx/\{variant\}'"):
        imported(path, region="k")
    assert imported(path / "{cc}")["param.cc"].tolist() == ["clang", "clang", "gcc", "gcc"]
    assert imported(path / "clang")["time_s"].tolist() == [5.5, 9.5]
    with pytest.raises(HwsweepError, match=r"No file matches .* It misses book.xlsx/clang"):
        imported(path / "icc")
    assert imported(saved(gcc=TABLE) / "{cc}")["param.cc"].tolist() == ["gcc", "gcc"]
    assert imported(path / "gcc")["time_s"].tolist() == [1.234, 4]


def test_styles_without_end_are_refused_before_they_are_loaded(saved):
    path = edited(saved(s=TABLE), "</cellXfs>", "<xf/>" * 400_000 + "</cellXfs>", "xl/styles.xml")
    with pytest.raises(HwsweepError, match=r"styles.xml' is past a workbook's limit of 300,000"):
        imported(path)
