import csv
import io
import json

import numpy as np
import pytest

from klucb.cli import columns

TEXTS = ["=1+1", "+x", "-x", "@x", " =x", "\t=x", "a\x1b[2Jb\r", 'two\n"lines",', "\ud800", "日本"]


def written(data, form):
    file = io.StringIO()
    columns.write(data, form, file)
    return file.getvalue()


def test_a_spreadsheet_finds_no_formula_and_numbers_stay_numbers():
    text = written({"=name": TEXTS, "n": -np.arange(10) / 3}, "csv")
    heading, *rows = csv.reader(io.StringIO(text))
    assert heading == ["'=name", "n"]
    assert [row[0] for row in rows[:6]] == [f"'{text}" for text in TEXTS[:6]]
    assert [row[0] for row in rows[6:]] == ["a\\x1b[2Jb\\r", TEXTS[7], "\\ud800", "日本"]
    assert [float(row[1]) for row in rows] == (-np.arange(10) / 3).tolist()


def test_json_is_exact_and_strict():
    text = written({"name": TEXTS, "n": np.array([np.nan, np.inf, *range(8)])}, "json")
    records = json.loads(text, parse_constant=pytest.fail)
    assert text.isascii()
    assert [record["name"] for record in records] == TEXTS
    assert [record["n"] for record in records] == [None, None, *range(8)]


def test_a_table_has_a_printable_line_a_row():
    lines = written({"name": TEXTS, "n": [None, *range(1, 10)]}, "table").splitlines()
    assert len(lines) == 11
    assert all(line.isprintable() for line in lines)
    assert len(lines[0]) == len(lines[2]) == len(lines[-1]) + 2  # two wide letters


@pytest.mark.parametrize(("form", "text"), [("table", "a\n"), ("csv", "a\n"), ("json", "[\n]\n")])
def test_no_rows(form, text):
    assert written({"a": []}, form) == text


def test_csv_keeps_all_but_control_characters():
    texts = [
        "a\xa0b",
        "\U0001f469\u200d\U0001f4bb",
        "\u200cx\u200f",
        "soft\xad",
        "\u3000",
        "\uf8ff",
    ]
    _, *rows = csv.reader(io.StringIO(written({"item": texts}, "csv")))
    assert [text for (text,) in rows] == texts
