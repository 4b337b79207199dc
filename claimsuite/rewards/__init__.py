"""Rewards: how a graded answer becomes a number to train on."""
