"""The checks that refuse a verdict from an experiment that could not have answered the question.

Each is a function of plain values, so pytest, `compare` and `claimsuite judge` share them. One that does not
apply returns None.
"""
