"""Looks: reads files and live systems, and computes typed findings."""
