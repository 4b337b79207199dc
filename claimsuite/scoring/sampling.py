"""The sampling stage: a model's answers to a set of questions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

from claimsuite.tasks.task import stop_strings

if TYPE_CHECKING:
    from claimsuite.planning.specs import SampleSpec
    from claimsuite.scoring.grading import Marker
    from claimsuite.training.runtime import Runtime


def draw(runtime: Runtime, spec: SampleSpec, marker: Marker | None = None) -> pa.Table:
    """A row for each sample, question by question. The `marker` that will grade them may begin at once.

    The draws follow from the seed and the question alone. Two arms at one seed thus meet the same chance,
    which takes sampling noise out of their difference.
    """
    from claimsuite.sampling import Prompt
    from claimsuite.sampling.keys import sample_keys

    questions, stop = spec.problems.questions, stop_strings(spec.problems.task)
    encoded = runtime.chat.encode_prompts(spec.problems.prompts(spec.instruction))
    prompts = [
        Prompt(
            ids, sample_keys(spec.seed, "evaluation", question, n=spec.samples), greedy=spec.temperature == 0
        )
        for question, ids in zip(questions, encoded, strict=True)
    ]
    groups = runtime.sample(
        prompts,
        temperature=spec.temperature or 1.0,
        top_p=spec.top_p,
        top_k=spec.top_k,
        stop=stop,
        max_new_tokens=spec.max_new_tokens,
        meanwhile=marker.ahead(runtime.chat, range(len(questions))) if marker else None,
    )
    completions = [completion for group in groups for completion in group]
    distinct = list(dict.fromkeys(completion.ids for completion in completions))
    texts = dict(zip(distinct, runtime.chat.decode(distinct, stop), strict=True))
    return pa.table(
        {
            "question": [index for index, group in enumerate(groups) for _ in group],
            "completion": [texts[completion.ids] for completion in completions],
            "length": [len(completion.ids) for completion in completions],
            "truncated": [completion.truncated for completion in completions],
        }
    )
