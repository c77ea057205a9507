"""Slack as an operator of the engine."""
