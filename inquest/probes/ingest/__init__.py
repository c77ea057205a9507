"""Reads evidence, told by its content, into the tables of a snapshot."""
