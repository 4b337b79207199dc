"""The one reader of users' tables: CSV, TSV, JSON Lines and Parquet."""

import csv
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice, repeat
from pathlib import Path
from statistics import mode
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from claimsuite.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

SEPARATORS = ",;\t|"
HEADER_ROWS = 100
"""How far down the header may be."""
LONGEST_CELL = 2**26

Columns = list[tuple[str, Any]]


def read_table(path: str | Path, *, expect: Collection[str], others: bool = True) -> "pd.DataFrame":
    """Read a table, indexed by each row's number in the file. The file's ending gives its format.

    `expect` holds the column names that the caller knows. They locate the header, and a column that matches
    one but for letter case, spaces, hyphens and underscores is given that spelling. None has to be present.
    With `others=False` no other column is kept.

    Cells of a delimited file are all text, and a missing one is "". JSON and Parquet values keep their
    types, and a missing one satisfies `pandas.isna`.
    """
    import pandas as pd

    path = Path(path)
    spelling = {column_key(name): name for name in expect}
    reader = _READERS.get(path.suffix.lower(), _delimited)
    with _reading(path):
        rows, columns = reader(path, spelling, others)
    if not rows:
        raise DataError(f"{path} has no rows of data.")

    table: dict[str, Any] = {}
    for written, cells in columns:
        name = spelling.get(column_key(written), written.strip())
        if name in table and name in spelling.values():
            raise DataError(f"{path} has two columns that both read as {name!r}. Rename or remove one.")
        if name and (others or name in spelling.values()):
            table.setdefault(name, cells)
    frame = pd.DataFrame(table, index=pd.RangeIndex(len(rows)))
    return frame.set_axis(pd.Index(np.array(rows), name="row"))


def read_rows(path: Path, *, expect: Collection[str]) -> list[tuple[int, dict[str, Any]]]:
    """Read each row as the file holds it, with its number. `expect` helps to locate the header."""
    reader, known = _READERS.get(path.suffix.lower(), _delimited), {column_key(name) for name in expect}
    with _reading(path):
        if reader is _json:
            rows, records = _json_records(path)
        else:
            rows, columns = reader(path, known, True)
            table: dict[str, list[Any]] = {}
            for name, cells in ((name.strip(), cells) for name, cells in columns if name.strip()):
                if name in table and (not known or column_key(name) in known):
                    raise DataError(
                        f"{path} has two columns that both read as {name!r}. Rename or remove one."
                    )
                table.setdefault(name, _values(cells))
            records = [{name: values[index] for name, values in table.items()} for index in range(len(rows))]
    if not rows:
        raise DataError(f"{path} has no rows of data.")
    return list(zip(rows, records, strict=True))


def _values(cells: "pd.Series") -> list[Any]:
    """A float32 keeps its own shortest spelling: widened bit for bit, 0.1 would become 0.10000000149."""
    return [float(str(cell)) for cell in cells.to_numpy()] if cells.dtype == np.float32 else cells.tolist()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise DataError(
            f"{path} is not UTF-8 text. Save it as CSV, TSV or JSON Lines in UTF-8, or as Parquet."
        ) from None


def column_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return re.sub(r"[\s_-]+", "_", name.replace("\ufeff", "").strip().casefold())


def _delimited(path: Path, known: Collection[str], others: bool) -> tuple[list[int], Columns]:
    import pandas as pd

    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    rows: list[int] = []
    cells: list[str] = []  # flat: a list for each of a million rows would keep the garbage collector busy
    with path.open(encoding="utf-8-sig", newline="") as file:
        separator, number, header = _find_header(file, known)
        width = max((place + 1 for place, name in enumerate(header) if name.strip()), default=0)
        try:
            for row in islice(_records(file, separator, strict=True), number, None):
                number += 1
                if row == header or not "".join(row).strip():
                    continue
                if len(row) != width:
                    if "".join(row[width:]).strip():
                        raise DataError(
                            f"{path}, row {number}: {len(row)} cells under {width} column names. "
                            f"Name every column, and put quotes round cells that contain {separator!r}."
                        )
                    row = (row + [""] * width)[:width]
                rows.append(number)
                cells += row
        except csv.Error as error:
            raise DataError(f"{path}, row {number + 1}: a quoted cell is malformed ({error}).") from None
    return rows, [
        (name, pd.Series(cells[place::width], dtype=str)) for place, name in enumerate(header[:width])
    ]


def _records(file: TextIO, separator: str, *, strict: bool) -> Iterator[list[str]]:
    file.seek(0)
    return csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_header(file: TextIO, known: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, number and cells of the row with the most known names, else of the first full row."""

    def fit(candidate: tuple[str, int, list[str]]) -> tuple[int, int, int]:
        separator, number, row = candidate
        names = {column_key(cell) for cell in row if len(cell) < 200}
        found = len(names.intersection(known))
        # Among rows with no known name, text in a data row could hold more separators than the header.
        full = min(len(names - {""}), 2 if len(row) >= usual_width[separator] > 1 else 1)
        return found, len(row) if found else full, -number

    candidates = [
        (separator, number, row)
        for separator in SEPARATORS
        for number, row in enumerate(islice(_records(file, separator, strict=False), HEADER_ROWS), start=1)
    ]
    usual_width = {
        separator: mode([len(row) for each, _, row in candidates if each == separator and row] or [0])
        for separator in SEPARATORS
    }
    return max(candidates, key=fit, default=(",", 0, []))


def _json(path: Path, known: Collection[str], others: bool) -> tuple[list[int], Columns]:
    import pandas as pd

    rows, records = _json_records(path)
    kept = _kept(list(dict.fromkeys(chain.from_iterable(records))), known, others)
    return rows, [
        (name, pd.Series(np.fromiter(map(dict.get, records, repeat(name)), object), dtype=object))
        for name in kept
    ]


def _json_records(path: Path) -> tuple[list[int], list[Any]]:
    with path.open(encoding="utf-8-sig") as file:
        lines = file.readlines()
    rows = [number for number, line in enumerate(lines, start=1) if not line.isspace()]
    if rows and lines[rows[0] - 1].lstrip().startswith("["):
        records = _parse_json(path, "".join(lines), 1)
        rows = list(range(1, len(records) + 1))
    else:
        records = _parse_lines(path, rows, [lines[number - 1] for number in rows])
    for number, record in zip(rows, records, strict=True):
        if not isinstance(record, dict):
            raise DataError(f"{path}, row {number}: expected a JSON object, with a key for each column.")
    return rows, records


def _parse_lines(path: Path, rows: Sequence[int], lines: Sequence[str]) -> list[Any]:
    """Parse all lines at once, which is several times faster, and one by one only to find a fault."""
    with suppress(ValueError, RecursionError):
        if len(records := json.loads(f"[{','.join(lines)}]")) == len(lines):
            return records
    return [_parse_json(path, line.rstrip(), number) for number, line in zip(rows, lines, strict=True)]


def _parse_json(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise DataError(
            f"{path}, row {line}: not valid JSON ({getattr(error, 'msg', error)}). "
            "Write one object on each line, or one array of objects."
        ) from None


def _parquet(path: Path, known: Collection[str], others: bool) -> tuple[list[int], Columns]:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as source:
            file = pq.ParquetFile(source)
            table = file.read(_kept(file.schema_arrow.names, known, others))
    except pa.ArrowException as error:
        raise DataError(f"{path} is not a readable Parquet file: {error}") from None
    columns = [
        pd.Series(column.to_pylist(), dtype=object)
        if pa.types.is_nested(column.type) or column.null_count or pa.types.is_dictionary(column.type)
        else column.to_pandas()
        for column in table.columns
    ]
    return list(range(1, file.metadata.num_rows + 1)), list(zip(table.column_names, columns, strict=True))


def _spreadsheet(path: Path, known: Collection[str], others: bool) -> tuple[list[int], Columns]:
    raise DataError(f"{path} is a spreadsheet's own format. Save the sheet as CSV in UTF-8.")


def _kept(names: Sequence[str], known: Collection[str], others: bool) -> list[str]:
    return [name for name in names if others or column_key(name) in known]


_READERS = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _json),
    **dict.fromkeys([".parquet", ".pq"], _parquet),
    **dict.fromkeys([".xlsx", ".xls", ".ods"], _spreadsheet),
}
