"""Validation for a running agent: whether a file is valid, decided from public data alone.

A task's real grader is run against decoy answers, which are made up from its public files. The
true answers are never opened, so no verdict, message or delay can depend on them.
"""

from mlebench_hub.graders.blind.validator import BlindValidator

__all__ = ["BlindValidator"]
