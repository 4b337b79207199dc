"""`--claim-plan`: can these experiments settle their questions, and what will they cost?"""

from collections.abc import Mapping

from attrs import frozen

from claimsuite.declare.claim import Claim
from claimsuite.study.preview import text
from claimsuite.study.preview.budget import Stock, forecast
from claimsuite.study.preview.needs import Needs, PatientLibrary, needs_of
from claimsuite.study.preview.timing import measure
from claimsuite.study.schedule import Study


@frozen
class Preview:
    text: str
    errors: int
    """Mistakes that would leave a claim without a verdict. A failed check is not one."""


def preview(claims: Mapping[str, Claim], study: Study) -> Preview:
    library, stock = PatientLibrary(study.cache, helper=study.library.helper), Stock(study.cache)
    outlooks = {name: needs_of(claim, study.options, library) for name, claim in claims.items()}
    planned = [outlook for outlook in outlooks.values() if isinstance(outlook, Needs)]
    timings = measure([work for needs in planned for work in needs.works if stock.is_missing(work)], study)
    next_stage, most = (forecast(planned, stock, timings, study, most=most) for most in (False, True))
    sections = [
        text.claims(outlooks),
        text.runs(list(outlooks.values()), stock, timings),
        text.costs(next_stage, most),
        text.limits(planned, library, timings),
    ]
    errors = len(outlooks) - len(planned) + len(timings.failures)
    return Preview("\n\n".join(filter(None, sections)), errors)
