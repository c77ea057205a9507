"""The reasoner that needs no model: rules over what the probes compute."""

from inquest.orchestration.roles.analyst.reasoner import Analyst

__all__ = ["Analyst"]
