"""Whether this Python has the packages that an agent's `requirements.txt` names."""

import re
from contextlib import suppress
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement


def unmet_requirements(text: str) -> list[str]:
    """A line that names no package, such as one of pip's options or a path, is passed over."""
    requirements = []
    for line in text.splitlines():
        with suppress(InvalidRequirement):
            requirements.append(Requirement(re.split(r"\s(#|--|\\$)", line)[0].strip()))
    return [str(requirement) for requirement in requirements if not _is_met(requirement)]


def _is_met(requirement: Requirement) -> bool:
    if requirement.marker and not requirement.marker.evaluate():
        return True
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False
