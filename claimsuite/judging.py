"""The public name of `claimsuite.external`."""

from claimsuite.external import Judgement, Layout, judge_results

__all__ = ["Judgement", "Layout", "judge_results"]
