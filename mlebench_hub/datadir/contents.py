"""A short description of a task's public files. A manifest stores it, for the card and `info`."""

from pydantic import BaseModel, NonNegativeInt


class FileGroup(BaseModel, frozen=True):
    """One file, or the files that fit a pattern such as `train/*/*.dcm`."""

    path: str
    files: NonNegativeInt
    size: NonNegativeInt


class Table(BaseModel, frozen=True):
    path: str
    columns: list[str]
    has_more_columns: bool = False


class SubmissionFormat(BaseModel, frozen=True):
    columns: list[str]
    has_more_columns: bool = False
    example_rows: list[list[str]]


class Contents(BaseModel, frozen=True):
    """None of it is read from the private side. What is not known is empty, or None."""

    tree: list[FileGroup] = []
    tables: list[Table] = []
    submission: SubmissionFormat | None = None
