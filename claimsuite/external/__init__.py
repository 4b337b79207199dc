"""Verdicts on results made with any trainer: files -> rows -> scores -> verdict."""

from claimsuite.external.judgement import Judgement, judge_results
from claimsuite.external.layout import Layout

__all__ = ["Judgement", "Layout", "judge_results"]
