"""What changed at the onset: logs, metrics and spans, each held against its own baseline."""
