"""Plain data and its files: a run's log, its graded answers, and the verdicts on record."""
