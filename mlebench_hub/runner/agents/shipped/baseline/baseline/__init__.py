"""A scikit-learn baseline for tabular and text tasks, which knows only the public files.

It runs inside the sandbox, so it imports nothing of mlebench-hub, and works with the base image's
libraries (scikit-learn 1.2, pandas 2.1) as well as with the newest.
"""


class UnsupportedTask(Exception):
    """The task is not one of rows with numbers or classes to predict. Says why."""
