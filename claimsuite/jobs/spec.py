"""The base of the three cached stages: training, sampling and grading."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from attrs import frozen

from claimsuite.jobs.behaviour import UsersCode
from claimsuite.usercode.fingerprints import Trace, fingerprint


@frozen(slots=False, eq=False)
class Spec:
    """A spec holds everything that decides a stage's result, and hashes it into a key."""

    kind: ClassVar[str]

    @property
    def label(self) -> str:
        raise NotImplementedError

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Each input by name, so that a plan can say why something is not cached."""
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        return fingerprint(self.inputs)

    @property
    def sources(self) -> tuple["Spec | None", ...]:
        """The stages whose results this one starts from."""
        return ()

    @property
    def lineage(self) -> Iterator["Spec"]:
        yield self
        yield from (spec for source in self.sources if source for spec in source.lineage)

    @cached_property
    def traces(self) -> dict[str, Trace]:
        """The inputs that hold code which this stage calls."""
        return {}

    @property
    def code_inputs(self) -> dict[str, str]:
        packages = (pair for each in self.traces.values() for pair in each.packages.items())
        digests = {name: each.digest for name, each in self.traces.items()}
        return digests | {f"the package {name}": version for name, version in packages}

    @property
    def is_foreign(self) -> bool:
        return any(each.foreign for each in self.traces.values())

    @property
    def records_reads(self) -> bool:
        return self.is_foreign or any(source.records_reads for source in self.sources if source)

    @cached_property
    def named_paths(self) -> list[str]:
        """The paths that exist now and that a current entry must know of."""
        return [path for source in self.sources if source for path in source.named_paths]

    @cached_property
    def code(self) -> UsersCode | None:
        """The users' code that it calls, if any."""
        return None

    @property
    def family(self) -> dict[str, str]:
        """The inputs that it shares with its arm's other seeds and rates, whatever its code now returns."""
        own = ("seed", "lr", "start", "teacher", "run", "samples", "behaviour")
        sources = fingerprint([each and each.family for each in self.sources])
        return {name: value for name, value in self.inputs.items() if name not in own} | {"sources": sources}
