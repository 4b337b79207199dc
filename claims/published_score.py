"""The first thing to run on a new card: `pytest claims/published_score.py --claim-scale small`.

The source's 47.4 is one run. Its other five runs that did not collapse score from 44.0 to 46.4, and 500
questions leave about 4 points of doubt either way. So 40 is the least that an equally good trainer can show.
"""

from algorithms import GRPO
from claimsuite import SMALL, AtLeast, Claim, PassAt, Source

GREEDY = SMALL.with_evaluation(data=SMALL.test.data[-1], temperature=0, samples=1)

claim = Claim(
    "GRPO reaches the published score on MATH-500",
    arms={"grpo": GRPO(beta=0)},
    metric=PassAt(1),
    criterion=AtLeast("grpo", points=40, on="math500"),
    source=Source(
        "Raschka, github.com/rasbt/reasoning-from-scratch",
        "ch06/02_rlvr_grpo_scripts_intro, rows 1 and 5",
        figures={"base": 15.2, "grpo": 47.4},
    ),
    scales={"small": GREEDY, "paper": GREEDY.with_training(prompts=1, updates=1, lr=1e-5)},
    departures="`small` departs from the source as docs/scales.md lists. `paper` has its batch and its rate.",
)
