"""Remembers: state, outbox and migrations, in SQLite."""
