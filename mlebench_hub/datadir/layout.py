"""The paths in a data dir: the reference's layout, with our records beside its folders."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Side = Literal["public", "private"]
SIDES: tuple[Side, ...] = ("public", "private")

FILE_MODE: dict[Side, int] = {"public": 0o666, "private": 0o600}
FOLDER_MODE: dict[Side, int] = {"public": 0o777, "private": 0o700}


@dataclass(frozen=True)
class Tree:
    """A task's `prepared/` folder, in place or still being built.

    All that belongs to a side is named `<side>` or `<side>.*`, and is replaced together.
    """

    root: Path

    def side(self, side: Side) -> Path:
        return self.root / side

    def stamp(self, side: Side) -> Path:
        return self.root / f"{side}.stamp.json"

    def listing(self, side: Side) -> Path:
        """The size and SHA-256 of each of the side's files."""
        return self.root / f"{side}.files.tsv"

    @property
    def packed(self) -> Path:
        """The public side as shards, in place of `public/`."""
        return self.root / "public.packed"

    @property
    def partial(self) -> Path:
        """It exists while `public/` has only a part of its files, and lists their patterns."""
        return self.root / "public.partial"

    @property
    def extras(self) -> Path:
        """Texts that travel with the public side but that an agent does not see."""
        return self.root / "public.extras"

    @property
    def leaderboard(self) -> Path:
        return self.extras / "leaderboard.csv"

    def make_side(self, side: Side) -> Path:
        self.side(side).mkdir(FOLDER_MODE[side], exist_ok=True)
        return self.side(side)


@dataclass(frozen=True)
class TaskDir:
    """One task's folder in a data dir."""

    data_dir: Path
    task_id: str

    @property
    def root(self) -> Path:
        return self.data_dir / self.task_id

    @property
    def zip(self) -> Path:
        return self.root / f"{self.task_id}.zip"

    @property
    def raw(self) -> Path:
        return self.root / "raw"

    @property
    def prepared(self) -> Tree:
        return Tree(self.root / "prepared")
