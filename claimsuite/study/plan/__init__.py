"""`--claim-plan`: can these experiments settle their questions, and what will they cost?"""

from collections.abc import Mapping

from attrs import frozen

from claimsuite.claim.claim import Claim
from claimsuite.study.plan.budget import CacheSnapshot, Forecast, forecast
from claimsuite.study.plan.needs import Needs, PlanLoader, needs_of
from claimsuite.study.plan.timing import Timings, measure
from claimsuite.study.schedule import Study


@frozen
class Plan:
    claims: Mapping[str, Needs | str]
    """What each claim needs, or the error that stops it."""
    snapshot: CacheSnapshot
    timings: Timings
    next_stage: Forecast
    most: Forecast
    unavailable: Mapping[str, str]
    """Why each data set could not be loaded."""

    @property
    def errors(self) -> int:
        """Count the mistakes that would leave a claim without a verdict. A failed check is not one."""
        return sum(isinstance(needs, str) for needs in self.claims.values()) + len(self.timings.failures)


def make_plan(claims: Mapping[str, Claim], study: Study) -> Plan:
    loader, snapshot = PlanLoader(study.cache, helper=study.loader.helper), CacheSnapshot(study.cache)
    outlooks = {
        name: needs_of(claim, study.options, loader, study.on_record.get(name, ()))
        for name, claim in claims.items()
    }
    planned = [outlook for outlook in outlooks.values() if isinstance(outlook, Needs)]
    timings = measure([work for needs in planned for work in needs.works if snapshot.is_missing(work)], study)
    next_stage, most = (forecast(planned, snapshot, timings, study, most=most) for most in (False, True))
    return Plan(outlooks, snapshot, timings, next_stage, most, loader.unavailable)
