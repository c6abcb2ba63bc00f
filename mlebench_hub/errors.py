"""The errors that users can meet. Each says what is wrong and what to do next."""

import errno
import os


class MLEBenchHubError(Exception):
    """The root of our errors: one sentence on what is wrong, and a hint on what to do."""

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()


class UsageError(MLEBenchHubError):
    """An argument, a name or a file of settings cannot be used."""


class DataError(MLEBenchHubError):
    """Raw or prepared data is missing, damaged or not what was published."""


class RepoError(MLEBenchHubError):
    """A repo or a download cannot be reached, read or written."""


class InvalidSubmission(MLEBenchHubError):
    """A submission gets no score. The message never quotes the answers."""


def explain(error: Exception) -> MLEBenchHubError:
    """Turn any exception into one of ours, unless MLEBENCH_HUB_DEBUG asks for the traceback."""
    if isinstance(error, MLEBenchHubError):
        return error
    if os.environ.get("MLEBENCH_HUB_DEBUG"):
        raise error
    if isinstance(error, MemoryError):
        return DataError("The machine ran out of memory.", hint="Run it again with more.")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DataError(
            "The disk is full: no space or quota is left.",
            hint="Free some space or choose another disk, and run the command again.",
        )
    if isinstance(error, OSError) and error.strerror:
        return DataError(
            f"Cannot use {error.filename or 'a file'}: {error.strerror.lower()}.",
            hint="Check the path and its permissions, and run the command again.",
        )
    return MLEBenchHubError(
        f"Unexpected {type(error).__name__}: {error}.",
        hint="Set MLEBENCH_HUB_DEBUG=1 to see where it came from.",
    )
