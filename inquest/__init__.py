"""Inquest: an incident investigator whose every claim traces to checked evidence."""
