"""Names that look alike. All numbers are made up."""

import pytest

from testbed.imports import imported


def read(folder, column, *names):
    """A file for each name."""
    for at, name in enumerate(names):
        text = f"{column},time_s\n{name},{at + 1}\n"
        (folder / f"{at}.csv").write_text(text, encoding="utf-8")
    return imported(folder, **({} if column == "region" else {"region": "k"}))


@pytest.mark.parametrize("column", ["platform", "region", "size", "param.mode"])
def test_invisible_characters_split_nothing(tmp_path, column):
    names = ["caf\xe9\xa0a", "caf\xe9 a", "cafe\u0301  a", "ca\u200bf\xe9\u202fa"]
    rows = read(tmp_path, column, *names)
    assert rows[column].tolist() == ["caf\xe9 a"] * 4
    assert rows["repetition"].tolist() == [0, 1, 2, 3]
    assert r"'caf\xe9\xa0a' has invisible characters" in rows.attrs["notes"]


def test_platforms_that_differ_in_case_are_one(tmp_path):
    rows = read(tmp_path, "platform", "north", "North")
    assert rows["platform"].tolist() == ["north", "north"]
    assert "'North' is taken as 'north'" in rows.attrs["notes"]


@pytest.mark.parametrize("column", ["region", "size", "param.mode"])
def test_other_names_that_differ_in_case_stay_apart_with_a_warning(tmp_path, caplog, column):
    rows = read(tmp_path, column, "ijk", "IJK")
    assert rows[column].tolist() == ["ijk", "IJK"]
    warnings = [each.getMessage() for each in caplog.records if each.levelname == "WARNING"]
    for text in (rows.attrs["notes"], "".join(warnings)):
        assert "'IJK' differs from 'ijk' only in case" in text
