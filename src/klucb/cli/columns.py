"""Writing columns as a table, CSV or JSON, in which users' text stays text."""

import csv
import json
import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO

import numpy as np

Columns = Mapping[str, Iterable[Any]]
FORMATS = ("table", "csv", "json")


def write(columns: Columns, form: str, file: TextIO) -> None:
    """Write columns of equal length in one of the FORMATS. None and NaN are missing values."""
    rows = ([_plain(cell) for cell in row] for row in zip(*columns.values(), strict=True))
    {"table": _table, "csv": _csv, "json": _json}[form](list(columns), rows, file)


def printable(text: str) -> str:
    """The text with an escape for each character that a terminal would obey or hide."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _plain(cell: Any) -> Any:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def _width(text: str) -> int:
    """The terminal cells that printable text takes."""
    if text.isascii():
        return len(text)
    letters = [letter for letter in text if not unicodedata.combining(letter)]
    return len(letters) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in letters)


def _table(names: list[str], rows: Iterator[list[Any]], file: TextIO) -> None:
    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return f"{cell:.0f}" if 1e5 <= abs(cell) < 1e15 else f"{cell:.6g}"
        return "" if cell is None else printable(str(cell))

    def aligned(name: str, *cells: Any) -> list[str]:
        texts = [text(cell) for cell in (name, *cells)]
        widest = max(map(_width, texts))
        pad = str.rjust if all(isinstance(c, int | float | None) for c in cells) else str.ljust
        return [pad(entry, widest + len(entry) - _width(entry)) for entry in texts]

    columns = [aligned(*column) for column in zip(names, *rows, strict=True)]
    file.writelines("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def _is_control(letter: str) -> bool:
    """Whether a terminal would obey it, or UTF-8 cannot hold it. CSV quotes line ends and tabs."""
    return unicodedata.category(letter) in ("Cc", "Cs") and letter not in "\n\t"


def _csv(names: list[str], rows: Iterator[list[Any]], file: TextIO) -> None:
    def inert(cell: Any) -> Any:
        if cell is None or isinstance(cell, int | float):
            return cell
        text = "".join(printable(c) if _is_control(c) else c for c in str(cell))
        # A spreadsheet would run a leading =, +, - or @.
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(inert, names))
    writer.writerows(map(inert, row) for row in rows)


def _json(names: list[str], rows: Iterator[list[Any]], file: TextIO) -> None:
    file.write("[")
    for number, row in enumerate(rows):
        finite = [None if cell in (math.inf, -math.inf) else cell for cell in row]
        record = json.dumps(dict(zip(names, finite, strict=True)), default=str)
        file.write(f"{',' if number else ''}\n  {record}")
    file.write("\n]\n")
