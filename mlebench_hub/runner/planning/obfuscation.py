"""`--obfuscated DIR`: the user's instructions and descriptions, which hide each task's origin."""

from collections.abc import Sequence
from pathlib import Path

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import format_size, quoted
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import OBFUSCATED_FILES, ObfuscatedTexts
from mlebench_hub.settings import PathLike

MAX_TEXT_BYTES = 256 << 10

INSTRUCTIONS, DESCRIPTION = OBFUSCATED_FILES
# In each list, the second place is that of a checkout of the reference.
_PLACES_OF_INSTRUCTIONS = ("", "environment")
_PLACES_OF_TASKS = ("", "mlebench/competitions")


def read_obfuscated(given: PathLike | None, tasks: Sequence[str]) -> ObfuscatedTexts | None:
    if given is None:
        return None
    folder = Path(given).expanduser()
    if not folder.is_dir():
        hint = f"Give --obfuscated the folder with {INSTRUCTIONS} and TASK/{DESCRIPTION}."
        raise UsageError(f"{folder} is not a folder.", hint=hint)
    places = {INSTRUCTIONS: _PLACES_OF_INSTRUCTIONS}
    places |= {f"{task}/{DESCRIPTION}": _PLACES_OF_TASKS for task in tasks}
    texts = {name: _read([folder / one / name for one in places[name]]) for name in places}
    if missing := [name for name, text in texts.items() if not text.strip()]:
        raise UsageError(
            f"{folder} has no text in {quoted(missing)}.",
            hint="Add what is missing, or leave out the tasks that have no obfuscated description.",
        )
    return ObfuscatedTexts(
        instructions=texts[INSTRUCTIONS],
        descriptions={task: texts[f"{task}/{DESCRIPTION}"] for task in tasks},
    )


def _read(candidates: list[Path]) -> str:
    for path in filter(Path.is_file, candidates):
        if path.stat().st_size > MAX_TEXT_BYTES:
            message = f"{path} is over the limit of {format_size(MAX_TEXT_BYTES)}."
            raise UsageError(message, hint="Shorten it.")
        return read_user_text(path)
    return ""
