import re

import pytest

from claimsuite.cache import Cache
from claimsuite.report.plan import describe
from claimsuite.study.options import Options
from claimsuite.study.plan import make_plan
from claimsuite.study.schedule import Study


@pytest.fixture(scope="module")
def pool():
    with Study(Options(workers=1, device="cpu")) as warm:
        yield warm.pool


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def study(pool, cache):
    def study(**options):
        made = Study(Options(**{"device": "cpu"} | options), cache)
        made.pool = pool
        return made

    return study


@pytest.fixture
def plan(study):
    """The plan's text, with every run of spaces and wrapped lines as one space."""

    def plan(*claims, errors=0, **options):
        made = make_plan({f"claim {index}": claim for index, claim in enumerate(claims)}, study(**options))
        assert made.errors == errors, describe(made)
        return re.sub(r"\s+", " ", describe(made))

    return plan
