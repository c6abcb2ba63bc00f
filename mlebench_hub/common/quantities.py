"""Durations and memory sizes, as people type them for Docker and Slurm."""

import re

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError

MAX_DURATION = 366 * 86400

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"\d{1,15}(?:\.\d{1,15})?"
_PART = rf"({_NUMBER})(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)"
_CLOCK = r"(?:(\d{1,9})-)?(\d{1,9}):(\d\d):(\d\d)"


def parse_duration(duration: str | float) -> int:
    """Seconds, from `24h`, `1h30m`, `1-00:00:00` or a plain number of seconds."""
    text = "".join(str(duration).lower().split())
    seconds = 0.0
    if re.fullmatch(_NUMBER, text):
        seconds = float(text)
    elif clock := re.fullmatch(_CLOCK, text):
        parts = zip(clock.groups("0"), _SECONDS.values(), strict=True)
        seconds = sum(int(number) * unit for number, unit in parts)
    elif re.fullmatch(f"(?:{_PART})+", text):
        seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_PART, text))
    if not 1 <= seconds <= MAX_DURATION:
        raise UsageError(
            f"{quote(duration)} is not a time between a second and a year.",
            hint="Write it like 24h, 90m, 1h30m or 45s.",
        )
    return round(seconds)


def format_duration(seconds: float) -> str:
    """The form that `parse_duration` reads, such as `1h30m`."""
    minutes, seconds = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), seconds), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def parse_memory(size: str | int) -> int:
    """Bytes. To Docker and Slurm, `4g` and `4GB` both mean 4 GiB."""
    found = re.fullmatch(rf"({_NUMBER})(?:([kmgt])i?)?b?", "".join(str(size).lower().split()))
    count = float(found[1]) * 1024 ** " kmgt".index(found[2] or " ") if found else 0
    if count < 1 << 20:
        raise UsageError(
            f"{quote(size)} is not a size of 1 MiB or more.",
            hint="Write it with its unit, like 64G or 512M.",
        )
    return int(count)


def format_dollars(amount: float) -> str:
    """In cents, or with more digits where that would show nothing."""
    return f"${amount:,.2f}" if amount >= 0.01 or not amount else f"${amount:.4f}"


def format_memory(size: int) -> str:
    return f"{size / (1 << 30):.4g} GiB" if size >= 1 << 30 else f"{size / (1 << 20):.4g} MiB"
