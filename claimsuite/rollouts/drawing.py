"""From prompts to graded answers, for training, learning curves, probes and tests alike."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
from attrs import field, frozen

from algorithms import Turn
from claimsuite.conversation import Conversation
from claimsuite.model.sampling import Completion, Prompt
from claimsuite.model.sampling.keys import sample_keys
from claimsuite.rollouts.framing import Framing
from claimsuite.rollouts.playing import play
from claimsuite.tasks.episodes import Episode
from claimsuite.tasks.grading import ProblemGrader
from claimsuite.tasks.task import has_turns, stop_strings
from graders import Grade

if TYPE_CHECKING:
    from claimsuite.model.runtime import Runtime

EPISODES_AT_ONCE = 512
"""This bounds the environments that are open, and the keys and values that are kept between turns."""


@frozen
class Decoding:
    temperature: float
    """A temperature of 0 is greedy decoding."""
    max_new_tokens: int
    top_p: float = 1.0
    top_k: int | None = None


class Ask(NamedTuple):
    """An order for answers to one problem: one for each key, which decides its draws."""

    problem: int
    prompt: Conversation
    keys: tuple[int, ...]
    greedy: bool = False


@frozen(eq=False)
class Reply:
    problem: int
    prompt_ids: tuple[int, ...]
    completion: Completion
    text: str
    """For an episode, this is the transcript."""
    _grader: ProblemGrader = field(repr=False)
    episode: Episode | None = None

    @property
    def turns(self) -> tuple[Turn, ...]:
        return self.episode.turns if self.episode else ()

    @property
    def last(self) -> str:
        """The text that holds the answer."""
        return self.turns[-1].reply if self.turns else self.text

    @property
    def grade(self) -> Grade:
        """It is made on first use, so samples can be stored first, and a method without labels needs none."""
        if self.episode:
            return self._grader.of_episode(self.episode, self.problem)
        return self._grader(self.text, self.problem, self.completion.truncated)


def roll_out(
    runtime: "Runtime",
    grader: ProblemGrader,
    asks: Sequence[Ask],
    decoding: Decoding,
    *,
    base: bool = False,
    grade_early: bool = True,
) -> list[list[Reply]]:
    """Give a group of replies for each ask, from the policy or from the `base` model.

    With `grade_early`, finished answers are graded while the device draws the rest.
    """
    chat, task = runtime.chat, grader.problems.task
    framing, stop = Framing(chat, task), stop_strings(task)
    prompts = [
        Prompt(ids, ask.keys, greedy=ask.greedy or decoding.temperature == 0)
        for ask, ids in zip(asks, framing.prompts([ask.prompt for ask in asks]), strict=True)
    ]

    def grade(place: int, completion: Completion) -> None:
        # The error comes again when the grade is asked for, by when the samples are safe.
        with suppress(Exception):
            grader(chat.decode([completion.ids], stop)[0], asks[place].problem, completion.truncated)

    sample = partial(
        runtime.sample,
        temperature=decoding.temperature or 1.0,
        max_new_tokens=decoding.max_new_tokens,
        top_p=decoding.top_p,
        top_k=decoding.top_k,
        stop=stop + framing.closing_tags,
        base=base,
    )
    if has_turns(task):
        asked = [(ask.problem, prompt) for ask, prompt in zip(asks, prompts, strict=True)]
        played, size = [], max(1, EPISODES_AT_ONCE // max(len(ask.keys) for ask in asks))
        for start in range(0, len(asked), size):
            with runtime.continuing():
                played += play(
                    sample, framing, grader.problems, asked[start : start + size], decoding.max_new_tokens
                )
        for each, episode in played:
            grader.note(each.game, each.problem, episode.grade)
        transcripts = chat.decode([each.ids for each, _ in played])
        replies = (
            Reply(each.problem, each.prompt.ids, each.completion, text, grader, episode)
            for (each, episode), text in zip(played, transcripts, strict=True)
        )
        return [list(islice(replies, len(ask.keys))) for ask in asks]
    groups = sample(prompts, when_idle=grade if grade_early and grader.at_once == 1 else None)
    distinct = list(dict.fromkeys(completion.ids for group in groups for completion in group))
    texts = dict(zip(distinct, chat.decode(distinct, stop), strict=True))
    return [
        [Reply(ask.problem, prompt.ids, completion, texts[completion.ids], grader) for completion in group]
        for ask, prompt, group in zip(asks, prompts, groups, strict=True)
    ]


def evaluate(
    runtime: "Runtime",
    grader: ProblemGrader,
    instruction: str,
    decoding: Decoding,
    *,
    samples: int,
    seed: int,
) -> list[list[Reply]]:
    """Answer each of the grader's problems `samples` times.

    The draws follow from the seed and the question alone. Two arms at one seed thus meet the same chance,
    which takes sampling noise out of their difference.
    """
    problems = grader.problems
    asks = [
        Ask(index, prompt, sample_keys(seed, "evaluation", problems.questions[index], n=samples))
        for index, prompt in enumerate(problems.prompts(instruction))
    ]
    return roll_out(runtime, grader, asks, decoding)


def as_table(groups: Sequence[Sequence[Reply]]) -> pa.Table:
    """Give a row for each reply, as a cache entry of samples holds them."""
    replies = [reply for group in groups for reply in group]
    episodes = [reply.episode.as_json() for reply in replies if reply.episode]
    return pa.table(
        {
            "question": [reply.problem for reply in replies],
            "completion": [reply.text for reply in replies],
            "length": [len(reply.completion.ids) for reply in replies],
            "truncated": [reply.completion.truncated for reply in replies],
        }
        | ({"episode": episodes} if episodes else {})
    )
