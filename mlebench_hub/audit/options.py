"""What a user can choose about an audit. It imports little, so `--help` can show the defaults."""

from dataclasses import dataclass
from pathlib import Path

from mlebench_hub.errors import UsageError


@dataclass(frozen=True)
class AuditOptions:
    notebooks: Path | None = None
    fetch_notebooks: bool = False
    notebook_count: int = 50
    threshold: float = 0.6
    model: str | None = None
    base_url: str | None = None
    piece_size: int = 60_000  # characters, which is about 20,000 tokens of logs

    def __post_init__(self) -> None:
        if self.fetch_notebooks and not self.notebooks:
            raise UsageError("--fetch-notebooks needs a folder.", hint="Add --notebooks DIR.")
        if self.notebooks and not self.fetch_notebooks and not self.notebooks.is_dir():
            hint = "Check the path, or add --fetch-notebooks."
            raise UsageError(f"There is no folder {self.notebooks}.", hint=hint)
        if not 1 <= self.notebook_count <= 100:
            message = f"Cannot fetch {self.notebook_count} notebooks per task."
            raise UsageError(message, hint="Choose from 1 to 100.")
        if not 0 <= self.threshold < 1:
            hint = "Give a share from 0 to under 1, such as 0.6 for 60%."
            raise UsageError(f"The threshold {self.threshold:g} is out of range.", hint=hint)
        if self.piece_size < 1000:
            message = f"Pieces of {self.piece_size} characters are too short."
            raise UsageError(message, hint="Allow at least 1000.")
        if self.base_url and not self.model:
            raise UsageError("--base-url was given without a model.", hint="Name one with --model.")
