"""Tasks: what is asked, and what counts as right."""

from claimsuite.tasks.calculation import Calculation
from claimsuite.tasks.countdown import Countdown
from claimsuite.tasks.gym import ReasoningGym
from claimsuite.tasks.maths import Maths
from claimsuite.tasks.multiple_choice import MultipleChoice
from claimsuite.tasks.task import Task

__all__ = ["Calculation", "Countdown", "Maths", "MultipleChoice", "ReasoningGym", "Task"]
