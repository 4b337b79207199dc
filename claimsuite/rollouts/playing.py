"""Episodes in tokens. What the model sampled is appended as it is, and is never encoded again."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
from attrs import define, evolve, field

from algorithms import Turn
from claimsuite.model.sampling import Completion, Prompt
from claimsuite.model.sampling.keys import sample_keys
from claimsuite.rollouts.framing import Framing
from claimsuite.tasks.episodes import CUT_OFF, Episode, Game, open_all, step_all
from claimsuite.tasks.graders import OWN_GRADER
from claimsuite.tasks.grading import ProblemGrader
from claimsuite.tasks.problems import ProblemSet
from claimsuite.tasks.task import grades_environment
from claimsuite.usercode.together import each_of

Sample = Callable[[Sequence[Prompt]], list[list[Completion]]]


@define(eq=False)
class Playing:
    problem: int
    prompt: Prompt
    game: Game
    completions: list[Completion] = field(factory=list)
    ids: tuple[int, ...] = ()
    """All that follows the prompt."""

    @property
    def written(self) -> int:
        return sum(len(each.ids) for each in self.completions)

    @property
    def completion(self) -> Completion:
        """The model's own tokens, over all the turns."""
        parts = self.completions
        entropy = sum(each.entropy * len(each.ids) for each in parts) / self.written
        ids = tuple(token for each in parts for token in each.ids)
        return Completion(
            ids, np.concatenate([each.logprobs for each in parts]), entropy, self.game.end in CUT_OFF
        )


def play(
    sample: Sample,
    framing: Framing,
    problems: ProblemSet,
    asked: Sequence[tuple[int, Prompt]],
    max_new_tokens: int,
) -> list[tuple[Playing, Episode]]:
    """Play an episode for each key of each problem's prompt, all of them turn by turn."""
    task = problems.task
    plays = [
        Playing(problem, prompt, Game(task, problems.posed[problem], key, tagged=framing.tagged))
        for problem, prompt in asked
        for key in prompt.keys
    ]
    open_all([each.game for each in plays])
    live, prompts = plays, [prompt for _, prompt in asked]
    while live:
        completions = [each for group in sample(prompts) for each in group]
        _take_turn(live, completions, framing, max_new_tokens)
        live = [each for each in live if each.game.end is None]
        prompts = [
            Prompt(
                each.prompt.ids + each.ids,
                sample_keys(each.game.key, "turn", len(each.completions), n=1),
                each.prompt.greedy,
                max_new_tokens - each.written,
            )
            for each in live
        ]
    grader = ProblemGrader(OWN_GRADER, problems)
    graded = [each for each in plays if each.game.end != "timeout"] if grades_environment(task) else []
    jobs = [partial(grader.of_game, each.game, each.problem) for each in graded]
    grades = dict(zip(graded, each_of(jobs, grader.at_once), strict=True))
    return [(each, Episode(tuple(each.game.turns), str(each.game.end), grades.get(each))) for each in plays]


def _take_turn(
    live: list[Playing], completions: list[Completion], framing: Framing, max_new_tokens: int
) -> None:
    replies = dict(zip(live, framing.replies([each.ids for each in completions]), strict=True))
    for each, completion in zip(live, completions, strict=True):
        each.completions.append(completion)
        each.ids += completion.ids
        if completion.truncated:  # The environment never sees half a reply.
            each.game.turns.append(Turn(replies[each]))
            each.game.end = "max_new_tokens" if each.written >= max_new_tokens else "context"
    whole = [each for each in live if each.game.end is None]
    step_all([each.game for each in whole], [replies[each] for each in whole])
    encoded, context = cache(framing.observation), framing.chat.context
    for each, completion in zip(live, completions, strict=True):
        game, given = each.game, tuple[int, ...]()
        if game.end is None and each.written >= max_new_tokens:
            game.end = "max_new_tokens"
        if game.end is None:
            given = encoded(game.turns[-1].observation, completion.ids[-1])
        if game.end is None and context and len(each.prompt.ids) + len(each.ids) + len(given) >= context:
            game.end, given = "context", ()
        each.ids += given
        game.turns[-1] = evolve(game.turns[-1], length=len(completion.ids), given_ids=given)
