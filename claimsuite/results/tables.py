"""The Parquet files of the evidence. Scores have one observation a row, and an accuracy lies in 0..1."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from claimsuite.errors import DataError
from claimsuite.verdicts import Curve, Scores

Files = dict[str, bytes | Path]
"""Files by their paths in a report folder. One that is on disk already, and may be large, waits there."""
MOST_ROWS, MOST_BYTES = 20_000_000, 2**31
"""A file that would unpack to more than either is refused unread."""
_FLAGS = ("accuracy", "per_question", "trained", "seed_sd", "in_training")


class AlteredError(DataError):
    """A file of the evidence is missing, or is not what was written."""


def content_of(file: bytes | Path) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def file_hash(name: str, file: bytes | Path) -> str:
    """git may change the ends of a text file's lines as it checks a folder out."""
    content = content_of(file)
    return short_hash(content if name.endswith(".parquet") else b"\n".join(content.splitlines()))


def as_table(columns: Mapping[str, Any]) -> pa.Table:
    """Take arrays of numbers and lists of text. `pa.array` would import pandas, which takes half a second."""

    def column(values: Any) -> pa.Array:
        if isinstance(values, np.ndarray):
            kind, parts = pa.from_numpy_dtype(values.dtype), [values.tobytes()]
        else:
            texts = [each.encode(errors="backslashreplace") for each in values]
            offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
            kind, parts = pa.string(), [offsets.tobytes(), b"".join(texts)]
        return pa.Array.from_buffers(kind, len(values), [None, *map(pa.py_buffer, parts)])

    return pa.Table.from_arrays(list(map(column, columns.values())), list(columns))


def to_parquet(table: pa.Table) -> bytes:
    # Questions' numbers count up. As differences they take no room, where otherwise they are half the file.
    counting = [each.name for each in table.schema if (each.name, each.type) == ("question", pa.int64())]
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        write_statistics=False,
        use_dictionary=[name for name in table.column_names if name not in counting],
        column_encoding=dict.fromkeys(counting, "DELTA_BINARY_PACKED"),
    )
    return sink.getvalue().to_pybytes()


def read_parquet(name: str, content: bytes) -> pa.Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        size = sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups))
        if file.metadata.num_rows <= MOST_ROWS and size <= MOST_BYTES:
            return file.read(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise AlteredError(f"{name} is unreadable.") from error
    raise DataError(f"{name} is over the limit of {MOST_ROWS:,} rows or {MOST_BYTES >> 30} GB unpacked.")


def numbers(table: pa.Table, column: str) -> np.ndarray:
    return np.from_dlpack(table[column].combine_chunks())


def score_rows(name: str, arm: Scores) -> pa.Table:
    row_N, question_N = np.indices(arm.values.shape).reshape(2, -1)
    return as_table(
        {
            "arm": [name] * len(row_N),
            "seed": np.array(arm.seeds)[row_N],
            "benchmark": arm.benchmarks * len(arm.seeds),
            "question": question_N,
            "score": arm.values.ravel(),
        }
    )


def curve_rows(name: str, seeds: tuple[int, ...], curve: Curve) -> pa.Table:
    row_N, point_N, question_N = np.indices(curve.values.shape).reshape(3, -1)
    return as_table(
        {
            "arm": [name] * len(row_N),
            "seed": np.array(seeds)[row_N],
            "step": curve.steps[point_N],
            "rollouts": curve.rollouts[row_N, point_N],
            "question": question_N,
            "score": curve.values.ravel(),
        }
    )


def header(arm: Scores) -> dict[str, Any]:
    """Return what the rows do not say of an arm's scores, and a hash of each seed's."""

    def hashed(row: int) -> str:
        curve = [arm.curve.steps, arm.curve.rollouts[row], arm.curve.values[row]] if arm.curve else []
        # A NaN has many bit patterns.
        arrays = [np.nan_to_num(each, nan=np.inf).astype("<f8") for each in (arm.values[row], *curve)]
        return short_hash(b"".join([benchmarks, *(each.tobytes() for each in arrays)]))[:12]

    benchmarks = "\n".join(arm.benchmarks).encode()
    stated = {"seeds": list(arm.seeds), "questions": len(arm.benchmarks), "curve": arm.curve is not None}
    stated |= {name: getattr(arm, name) for name in _FLAGS}
    return stated | {"hashes": list(map(hashed, range(len(arm.seeds))))}


def scores_from(rows: pa.Table, curves: pa.Table | None, name: str, stated: Mapping[str, Any]) -> Scores:
    """Rebuild one arm's scores, and hold them against their header."""
    seeds, own, curve = stated["seeds"], as_table({"arm": [name]})["arm"][0], None
    if curves and stated["curve"]:
        curves = curves.filter(pc.equal(curves["arm"], own))
        steps_T = np.unique(numbers(curves, "step"))
        rollouts_STQ, values_STQ = (
            numbers(curves, column).reshape(len(seeds), len(steps_T), -1) for column in ("rollouts", "score")
        )
        curve = Curve(steps_T, rollouts_STQ[:, :, 0], values_STQ)
    rows = rows.filter(pc.equal(rows["arm"], own))
    if np.array_equal(numbers(rows, "seed"), np.repeat(seeds, min(stated["questions"], len(rows)))):
        values_SQ = numbers(rows, "score").reshape(len(seeds), -1)
        benchmarks = rows["benchmark"][: values_SQ.shape[1]].to_pylist()
        arm = Scores(values_SQ, seeds, benchmarks, curve=curve, **{flag: stated[flag] for flag in _FLAGS})
        if header(arm) == stated:
            return arm
    raise AlteredError(f"The scores of {name} are not those that were judged.")
