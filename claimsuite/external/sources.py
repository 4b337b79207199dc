"""Files in, and out the rows of the compared arms, with a column for each role."""

import glob
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from claimsuite.data.tables import column_key, read_table
from claimsuite.errors import DataError, DeclarationError, unknown
from claimsuite.external.cells import UNUSED, distinct, label, labels, refuse
from claimsuite.external.harness import read_harness
from claimsuite.external.layout import ROLES, Layout

if TYPE_CHECKING:
    import pandas as pd

MOST_NAMES = 30
"""How many of a column's values a message lists."""


def read_rows(
    sources: Sequence[str], arms: Sequence[str], layout: Layout
) -> "tuple[pd.DataFrame, list[str]]":
    """The rows of `arms` from each FILE or NAME=GLOB, and notes on how they were read."""
    import pandas as pd

    _check_columns(layout)
    tables, notes, metrics = [], [], []
    runs: Counter[tuple[str, str]] = Counter()
    files = [file for source in sources for file in _expand(source)]
    _check_once(files)
    for arm, path in files:
        harness = read_harness(path, layout.metrics)
        table = _harness_rows(path, harness[0], arm, layout) if harness else _table_rows(path, arm, layout)
        metrics += harness[1] if harness else []
        table = table.assign(file=str(path), row=table.index)
        if arm is not None:
            table["arm"] = arm
            if "seed" not in table:
                table["seed"] = _next_seeds(table, arm, runs)
                notes.append(f"Read {str(path)!r} as {arm}, seed {table['seed'].max()}.")
        tables.append(table)
    if layout.metrics and not metrics:
        raise DeclarationError("--metric is for a harness's files. For a table, use --score-column.")
    if metrics:
        notes.append(f"Metric: {', '.join(map(repr, dict.fromkeys(metrics)))}.")
    _check_alike(tables)
    rows, others = _of_arms(pd.concat(tables, ignore_index=True), arms)
    if others:
        # A mistyped name would otherwise drop a run unseen.
        shown = ", ".join(map(repr, others[:MOST_NAMES])) + (", ..." if len(others) > MOST_NAMES else "")
        notes.append(f"Arms not used: {shown}.")
    return rows, notes


def _check_columns(layout: Layout) -> None:
    seen: dict[str, str] = {}
    for role, name in layout.columns.items():
        if role not in ROLES:
            raise DeclarationError(unknown("role of a column", role, ROLES))
        if (other := seen.setdefault(column_key(name), role)) != role:
            raise DeclarationError(f"--{other}-column and --{role}-column both name {name!r}.")


def _expand(source: str) -> list[tuple[str | None, Path]]:
    """A source's files, each with the arm that the source names, if any."""
    arm, named, pattern = source.partition("=")
    if not named or Path(source).exists():
        return [(None, Path(source))]
    path = Path(pattern).expanduser()
    found = [str(path)] if path.is_file() else glob.glob(str(path), recursive=True)
    found = [name for name in found if Path(name).is_file()]
    if not found:
        raise DataError(f"No file matches {pattern!r}, given for {arm}.")
    # seed2 comes before seed10.
    found.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return [(arm, Path(name)) for name in found]


def _check_once(files: Sequence[tuple[str | None, Path]]) -> None:
    for path, count in Counter(path.resolve() for _, path in files).items():
        if count > 1:
            raise DataError(
                f"{path} is given {count} times. Make each pattern match its own arm's files only."
            )


def _harness_rows(path: Path, table: "pd.DataFrame", arm: str | None, layout: Layout) -> "pd.DataFrame":
    if arm is None:
        raise DataError(f"{path} does not say which arm it belongs to. Give it as NAME=GLOB, in quotes.")
    if layout.columns or layout.where:
        raise DeclarationError(f"{path} is a harness's file, with no columns to choose. Use --metric.")
    return table


def _table_rows(path: Path, arm: str | None, layout: Layout) -> "pd.DataFrame":
    """A table with its columns renamed to their roles, less the rows that --where leaves out."""
    # A column that was given a role does not also play the one that it is named after.
    roles = {column_key(role): role for role in ROLES if role not in layout.columns}
    roles |= {column_key(name): role for role, name in layout.columns.items()}
    table = read_table(path, expect=[*layout.where, *(layout.column(role) for role in roles.values())])
    written = {column_key(name): name for name in table}

    def column(name: str, option: str) -> str:
        if column_key(name) not in written:
            raise DataError(f"{path}: {unknown('column', name, table.columns)} Name it with {option}.")
        return written[column_key(name)]

    required = [*layout.columns, *(["arm"] if arm is None else [])]
    gradable = any(column_key(layout.column(role)) in written for role in ("completion", "gold"))
    if column_key(layout.column("score")) not in written:
        required += ["completion", "gold"] if gradable else ["score"]
    for role in required:
        column(layout.column(role), f"--{role}-column")
    for name, value in layout.where.items():
        found = labels(table[column(name, "--where")])
        if label(value) not in found.categories:
            raise DataError(f"{path}: {unknown(name, value, filter(None, found.categories[:MOST_NAMES]))}")
        table = table[found == label(value)]

    table = table.rename(columns=lambda name: roles.get(column_key(name), UNUSED + name))
    if arm is not None and "arm" in table and len(set(labels(table["arm"]))) > 1:
        raise DataError(f"{path} holds several arms, so it cannot all be {arm}. Give it without {arm}=.")
    if "score" in table and {"completion", "gold"} & set(layout.columns):
        if "score" in layout.columns:
            raise DeclarationError("Give --score-column, or completions and golds to grade, but not both.")
        table = table.rename(columns={"score": f"{UNUSED}score"})
    return table.drop(columns=[UNUSED + written[column_key(name)] for name in layout.where], errors="ignore")


def _next_seeds(table: "pd.DataFrame", arm: str, runs: Counter[tuple[str, str]]) -> np.ndarray:
    """An arm's first file on a benchmark is seed 0, its second seed 1: a harness writes one for each task."""
    benchmarks = np.asarray(labels(table["benchmark"])) if "benchmark" in table else np.full(len(table), "")
    seeds = np.zeros(len(table), dtype=int)
    for benchmark in set(benchmarks):
        seeds[benchmarks == benchmark] = runs[arm, benchmark]
        runs[arm, benchmark] += 1
    return seeds


def _check_alike(tables: Sequence["pd.DataFrame"]) -> None:
    for role in ("score", "benchmark", "question", "truncated"):
        files = {role in table: table["file"].iloc[0] for table in tables}
        if len(files) > 1:
            raise DataError(
                f"{files[True]} has a {role} column and {files[False]} has none. Give alike files."
            )


def _of_arms(rows: "pd.DataFrame", arms: Sequence[str]) -> "tuple[pd.DataFrame, list[str]]":
    """The rows of the compared arms, under the names that the user gave, and the other arms' names."""
    import pandas as pd

    codes, texts = distinct(rows["arm"])
    refuse(
        rows,
        np.array([not text for text in texts])[codes],
        lambda _: "the arm cell is missing. Name the arm on every row, and remove any notes or totals.",
    )
    # Letter case counts only where it is all that tells the compared arms apart.
    spell = label if len({label(arm) for arm in arms}) == len(arms) else str
    wanted = {spell(" ".join(arm.split())): index for index, arm in enumerate(arms)}
    index_of_text = np.array([wanted.get(spell(text), -1) if text else -1 for text in texts])
    for index, arm in enumerate(arms):
        if index not in index_of_text:
            first_rows = dict(zip(*np.unique(codes, return_index=True), strict=True))
            known = {texts[code]: rows["row"].iloc[at] for code, at in list(first_rows.items())[:MOST_NAMES]}
            starts = ", ".join(f"{name!r} on row {row}" for name, row in known.items())
            raise DataError(f"{unknown('arm', arm, known)} They start with {starts}.")
    arm_of_row = pd.Categorical.from_codes(index_of_text[codes], list(arms))
    kept = rows.assign(arm=arm_of_row, spelling=codes)[index_of_text[codes] >= 0].reset_index(drop=True)
    return kept, [text for text, index in zip(texts, index_of_text, strict=True) if text and index < 0]
