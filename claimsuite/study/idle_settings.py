"""Refuses an arm whose settings could not take effect."""

from claimsuite.claim.arms import Arm
from claimsuite.errors import DeclarationError
from claimsuite.study.arm_plan import ArmPlan
from claimsuite.tasks.data.loading import maths_golds, require_answers
from claimsuite.tasks.graders import OWN_GRADER, Grader
from claimsuite.tasks.maths import grades_as_maths
from claimsuite.tasks.problems import ProblemSet
from claimsuite.tasks.task import has_turns


def check_training(arm: ArmPlan, declared: Arm, *, needs_curves: bool) -> None:
    if arm.method is None or arm.split is None:
        return
    train, method = arm.scale.train, arm.method

    def refuse(why: str) -> None:
        raise DeclarationError(f"Arm {arm.name!r}: {why}")

    try:
        method.check(train.group_size)
    except ValueError as error:
        refuse(str(error))
    if train.optimizer == "sgd" and (
        idle := sorted({"betas", "epsilon", "weight_decay"} & {*declared.training})
    ):
        refuse(f"{idle[0]} cannot take effect, as SGD has none.")
    if (arm.grid or needs_curves) and not arm.split.validation:
        refuse(f"{'a grid' if arm.grid else 'Faster'} needs validation problems with answers, and has none.")
    if not method.uses_labels and (train.length_penalty or train.pass_rates):
        refuse(f"length_penalty and pass_rates read the grades, which {type(method).__name__} must not see.")
    if (method.needs_turns or train.train_on_observations) and not has_turns(arm.split.train.task):
        wanting = type(method).__name__ if method.needs_turns else "train_on_observations"
        refuse(
            f"{wanting} needs a task with an environment or tools, and {arm.split.train.name} has one turn."
        )
    if train.lag and (method.offline or not method.draws_rollouts):
        refuse(f"lag cannot take effect, as {type(method).__name__} does not sample its own policy.")
    if train.pass_rates and not any(
        train.pass_rates[0] <= right / train.group_size <= train.pass_rates[1]
        for right in range(train.group_size + 1)
    ):
        refuse(f"no group of {train.group_size} can have a pass rate in {train.pass_rates}.")
    sees_more = train.added_to(method).uses_entropy or arm.teacher or (arm.start and arm.start.has_runs)
    if arm.model().gpus > 1 and (sees_more or train.lag or train.optimizer == "muon"):
        refuse("start, lag, Muon, a teacher and entropies do not work in a sharded run. Set gpus=1.")


def check_grader(grader: Grader, problems: ProblemSet) -> None:
    require_answers(problems)
    if callable(grader):
        return
    if grades_as_maths(problems.task):
        maths_golds(problems)
    elif grader != OWN_GRADER:
        raise DeclarationError(
            f"grader={grader!r} cannot take effect: it is for maths, and {problems.name} is graded by "
            f"{type(problems.task).__name__}. Leave it out, or choose a scale of maths, such as toy."
        )
