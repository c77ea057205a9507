"""Talks: Slack, the terminal, reports, timers and settings. Wires everything together."""
