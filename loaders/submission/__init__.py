"""From a loaded split and its predictions to a submission, and from its labels to answers.

It needs only a task and its public folder. `layout` has the rules that fit most tasks, and `tasks`
declares the exceptions.
"""

from mlebench_hub.loaders.submission.building import build_submission, evaluate_split

__all__ = ["build_submission", "evaluate_split"]
