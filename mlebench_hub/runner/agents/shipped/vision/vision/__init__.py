"""Fine-tunes a pretrained timm model on a task's pictures or scans, within the time limit.

It runs inside the sandbox, with the copy of mlebench-hub that `requires.library` puts beside it.
"""


class UnsupportedTask(Exception):
    """The task has no pictures, or its targets are not classes, numbers or boxes. Says why."""


class OutOfTime(Exception):
    """The time limit is too short for any prediction of the model."""
