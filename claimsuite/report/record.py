"""verdicts.json: the verdicts that a project has put on record, by scale and claim."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from attrs import frozen

from claimsuite.errors import DataError
from claimsuite.report.document import ClaimReport
from claimsuite.report.files import write_whole
from claimsuite.verdicts import Outcome

FORMAT = 1
FILE = "verdicts.json"
_KEPT = ("verdict", "effect", "interval", "seeds")


@frozen
class Record:
    path: Path

    def verdict(self, claim: ClaimReport) -> str | None:
        recorded = self._read()["verdicts"].get(_setting(claim), {}).get(claim.id)
        return recorded["verdict"] if recorded else None

    def by_scale(self, claim_id: str) -> dict[str, str]:
        settings = self._read()["verdicts"].items()
        return {setting: claims[claim_id]["verdict"] for setting, claims in settings if claim_id in claims}

    def put(self, claims: Iterable[ClaimReport]) -> None:
        """Other claims and scales stay as they are."""
        stored = self._read()
        for claim in claims:
            figures = claim.verdict.to_json() | {"seeds": claim.seeds}
            stored["verdicts"].setdefault(_setting(claim), {})[claim.id] = {
                name: figures[name] for name in _KEPT
            }
        write_whole(self.path, json.dumps(stored, indent=1, sort_keys=True) + "\n")

    def _read(self) -> dict[str, Any]:
        if not self.path.exists():
            return {"format": FORMAT, "verdicts": {}}
        try:
            stored = json.loads(self.path.read_bytes())
            newer = stored["format"] > FORMAT
            for by_claim in () if newer else stored["verdicts"].values():
                for recorded in by_claim.values():
                    Outcome(recorded["verdict"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(
                f"{self.path} is not a record of verdicts ({error!r}). Mend it, or move it away."
            ) from error
        if newer:
            raise DataError(
                f"{self.path} has format {stored['format']}, and this claimsuite reads {FORMAT}. Upgrade it."
            )
        return stored


def _setting(claim: ClaimReport) -> str:
    """A run with overrides is another experiment, so it neither replaces nor answers to the plain record."""
    return " ".join([claim.scale, *claim.overrides])
