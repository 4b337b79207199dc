"""Plain data that every layer reads: a run's log, and its graded answers."""
