"""pyproject.toml lists the packages by hand, so hold it against the tree."""

import os
import tomllib

import pytest

from support.cases import ROOT

SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]


def is_package(folder):
    """A shipped agent's code is data: it runs in a sandbox, and we never import it."""
    return (folder / "__init__.py").exists() and "shipped" not in folder.relative_to(ROOT).parts


def source_files():
    """Each file of the source, with the package that it installs into and its path there."""
    for top, folder in SETUPTOOLS["package-dir"].items():
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                home = next(filter(is_package, path.parents))
                yield (
                    ".".join([top, *home.relative_to(ROOT / folder).parts]),
                    path.relative_to(home),
                )


def test_every_package_is_listed():
    assert sorted({package for package, _ in source_files()}) == SETUPTOOLS["packages"]


def test_every_other_file_is_package_data():
    patterns = SETUPTOOLS["package-data"]
    for package, path in source_files():
        if len(path.parts) > 1 or path.suffix != ".py":
            assert any(map(path.match, patterns["*"] + patterns.get(package, []))), path


@pytest.mark.parametrize("name", ["cards", "graders", "loaders", "prepare"])
def test_a_clone_has_each_top_level_folder_as_a_subpackage(name):
    assert os.readlink(ROOT / "mlebench_hub" / name) == f"../{name}"
