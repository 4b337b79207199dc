"""The teacher is a whole run of GRPO, whose own cost is not counted."""

from departures import OUR_SETTING

from algorithms import GRPO, Distillation
from claimsuite import Arm, Beats, Claim, PassAt, Source

claim = Claim(
    "On-policy distillation beats RL for each sample",
    arms={
        "teacher": GRPO(),
        "student": Arm(Distillation(), teacher="teacher", steps=25),
        "rl": Arm(GRPO(), steps=25),
    },
    metric=PassAt(1),
    criterion=Beats("student", "rl", points=5),
    source=Source("Qwen3 technical report, arXiv 2505.09388"),
    departures=(
        OUR_SETTING,
        "The teacher is a run of GRPO from the same base, where the report's is a larger model.",
        "The arms are matched on rollouts, where the report counts GPU-hours.",
    ),
)
