"""Chooses the training, validation and test problems of a scale."""

import json
from pathlib import Path

import numpy as np
from attrs import define, field, frozen

from claimsuite.cache import Cache, fingerprint
from claimsuite.data import Dataset, ProblemSet, duplicates, overlap
from claimsuite.data.loading import load_any_golds
from claimsuite.data.matching import Frame
from claimsuite.declare.scale import Evaluation, Training
from claimsuite.errors import DataError
from claimsuite.planning import numerics


@frozen
class Split:
    train: ProblemSet
    validation: ProblemSet
    removed: int
    """Duplicates and test questions taken out by `clean=True`."""
    leaked: dict[str, list[int]]
    """For each benchmark, its questions that occur among these problems."""


@define
class Library:
    """Loads each data set once in a session, and caches the searches for overlap."""

    cache: Cache
    _loaded: dict[Dataset, ProblemSet] = field(factory=dict)
    _splits: dict[tuple[object, ...], Split] = field(factory=dict)

    def load(self, dataset: Dataset) -> ProblemSet:
        if dataset not in self._loaded:
            self._loaded[dataset] = load_any_golds(dataset)
        return self._loaded[dataset]

    def benchmarks(self, test: Evaluation) -> tuple[ProblemSet, ...]:
        return tuple(first(self.load(dataset), test.questions) for dataset in test.data)

    def split(self, training: Training, test: Evaluation) -> Split:
        choice = (
            training.data,
            training.questions,
            training.clean,
            training.validation,
            test.data,
            test.questions,
        )
        if choice not in self._splits:
            self._splits[choice] = self._split(training, test)
        return self._splits[choice]

    def _split(self, training: Training, test: Evaluation) -> Split:
        problems = self.load(training.data)
        # Whole benchmarks are searched, so that testing on fewer of their questions retrains nothing.
        matches = {dataset.label: self._overlap(problems, self.load(dataset)) for dataset in test.data}
        removed = set()
        if training.clean:
            removed = {*duplicates(problems), *(index for found in matches.values() for index, _ in found)}
        # One fixed shuffle, because files come sorted by subject or by difficulty.
        order = np.random.default_rng(0).permutation(len(problems)).tolist()
        chosen = [index for index in order if index not in removed][: training.questions]
        held_out = max(1, min(training.validation, len(chosen) // 5))
        if len(chosen) <= held_out:
            raise DataError(
                f"{problems.name} leaves {len(chosen)} problem(s) for training and validation "
                f"({len(removed)} were removed as duplicates or test questions). At least 2 are needed."
            )
        used, limit = set(chosen), test.questions or np.inf
        leaked = {
            name: sorted({question for index, question in found if index in used and question < limit})
            for name, found in matches.items()
        }
        return Split(problems.take(chosen[held_out:]), problems.take(chosen[:held_out]), len(removed), leaked)

    def _overlap(self, train: ProblemSet, test: ProblemSet) -> list[tuple[int, int]]:
        def build(folder: Path) -> dict[str, int]:
            pairs = [(int(match.train_index), int(match.test_index)) for match in overlap(train, test)]
            (folder / "pairs.json").write_text(json.dumps(pairs), encoding="utf-8")
            return {"matches": len(pairs)}

        inputs = {
            "train": train.fingerprint,
            "test": test.fingerprint,
            "code": numerics.MATCHING.fingerprint,
        }
        # Added only where they act, so that other entries keep their keys.
        if (frame := Frame.of(train, test)).headers or frame.footers:
            inputs["shared text"] = "removed"
        if not (train.task.match_rewordings and test.task.match_rewordings):
            inputs["rewordings"] = "not matched"
        label = f"{test.name} in {train.name}"
        entry, _ = self.cache.ensure("overlap", fingerprint(inputs), build, label=label, inputs=inputs)
        return [(index, question) for index, question in json.loads((entry.path / "pairs.json").read_bytes())]


def first(problems: ProblemSet, count: int | None) -> ProblemSet:
    return problems if count is None or count >= len(problems) else problems.take(list(range(count)))
