"""Which seeds a claim gets, when it stops, and what it reports if time runs out."""

from types import SimpleNamespace

import numpy as np
import pytest

from algorithms import GRPO, RLOO
from claimsuite import LAPTOP, TOY, Beats, Checkpoints, Claim, PassAt, run_claim
from claimsuite.cache import Cache
from claimsuite.errors import DeclarationError
from claimsuite.jobs.result import read
from claimsuite.results.deriving import derive
from claimsuite.results.findings import gather
from claimsuite.study.asking import Clock, OutOfTime
from claimsuite.study.dispatch import Dispatcher
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader
from claimsuite.study.resolving import resolve
from claimsuite.study.schedule import Study
from claimsuite.study.trial import Trial


def claim_of(a, b=None, **fields):
    arms = {"a": a, "b": b or (lambda seed: [0.5])}
    return Claim("It helps", arms=arms, metric=PassAt(1), criterion=Beats("a", "b", points=4), **fields)


@pytest.mark.parametrize(
    ("declared", "scale", "options", "seeds"),
    [
        (None, TOY, {}, range(64)),
        (None, LAPTOP, {}, range(16)),
        (None, TOY, {"seeds": 3}, range(3)),
        ([7, 3, 9], TOY, {"seeds": 2}, [7, 3]),
        ([7, 3, 9], TOY, {"seeds": 5}, [7, 3, 9, 10, 11]),
        (None, LAPTOP, {"first_seed": 1000}, range(1000, 1016)),
        ([7, 9], TOY, {"seeds": 3, "first_seed": 100}, [100, 102, 103]),
    ],
)
def test_the_seeds_come_from_the_options_the_claim_or_the_scale(declared, scale, options, seeds):
    assert Options(**options).seeds_of(claim_of(abs, seeds=declared), scale) == tuple(seeds)


def test_a_claim_on_checkpoints_takes_the_seeds_that_they_all_have(tmp_path):
    for name in ("s1", "s2", "s42", "s007", "s3-old"):
        (tmp_path / name).mkdir()
    claim = claim_of(Checkpoints(tmp_path / "s{seed}"), Checkpoints({1: "a", 42: "b", 7: "c"}))
    assert Options().seeds_of(claim, TOY) == (1, 42)


def test_named_seeds_cannot_be_shifted():
    with pytest.raises(DeclarationError, match="cannot take effect"):
        Options(seeds=[3, 4], first_seed=1000)


def test_it_stops_early_where_only_more_questions_could_decide():
    gains_Q, asked = np.resize([0.42, -0.38], 40), []

    def arm(seed):
        asked.append(seed)
        return 0.5 + gains_Q + np.random.default_rng(seed).normal(0, 0.01, 40)

    [reason] = run_claim(claim_of(arm, lambda seed: [0.5] * 40)).reasons
    assert len(asked) == 5
    assert "No number of seeds could decide it" in reason.message
    assert "Questions are the limit" in reason.message


def test_ctrl_c_in_a_function_arm_keeps_the_seeds_so_far_and_decides_nothing():
    def arm(seed):
        if seed == 4:
            raise KeyboardInterrupt
        return [0.9 + seed / 1000]

    with Study(Options()) as study:
        stopped, later = study.judge({"first": claim_of(arm), "later": claim_of(arm)}).values()
    assert (stopped.seeds, stopped.verdict.verdict) == ((0, 1, 2, 3), "inconclusive")
    assert (stopped.verdict.effect, stopped.verdict.level) == pytest.approx((40.15, 0.95))
    assert isinstance(later, OutOfTime)
    with pytest.raises(KeyboardInterrupt):
        run_claim(claim_of(arm))


@pytest.mark.parametrize(("runs", "seeds"), [(2, (0,)), (5, (0, 1))])
def test_when_time_runs_out_the_whole_pairs_so_far_are_reported(judge, declare, runs, seeds):
    claim = declare({"a": GRPO(), "b": RLOO()})
    judge(claim)
    loader = ProblemLoader(Cache())
    trial, allowed = (
        Trial(resolve(claim, Options(device="cpu"), loader), Clock()).conduct(),
        iter(range(runs)),
    )

    def outcome(need):
        in_time = need.work.run is None or next(allowed, None) is not None
        return read(need.work, loader.lookup) if in_time else OutOfTime()

    def conduct():
        needs = next(trial)
        while True:
            needs = trial.send({need.work.key: outcome(need) for need in needs})

    with pytest.raises(StopIteration) as ended:
        conduct()
    report = derive(gather(ended.value.value, "id", "address", {}))
    assert report.verdict.reasons[0].check == "unfinished"
    assert [tuple(arm.scores.seeds) for arm in report.arms.values()] == [seeds, seeds]


def test_the_request_that_decides_most_for_its_cost_goes_first(declare, brief, cache):
    loader = ProblemLoader(cache)

    def works(steps):
        claim = declare({"a": GRPO(), "b": RLOO()}, brief.with_training(steps=steps))
        return [arm.work(0) for arm in resolve(claim, Options(device="cpu"), loader).arms.values()]

    long, hopeless, short = works(10), works(3), works(4)
    dispatcher = Dispatcher(SimpleNamespace(workers_for=len), loader.lookup, Options())
    for asked, weight in ((long, 1), (hopeless, 20), (short, 1)):
        dispatcher.request(asked, weight)
    order = sorted(dispatcher._priorities, key=dispatcher._priorities.get)
    assert order == [work.job_key for work in (*short, *long, *hopeless)]
