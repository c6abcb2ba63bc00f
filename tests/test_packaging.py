"""pyproject.toml lists the packages by hand, so hold it against the tree."""

import ast
import os
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.cases import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SETUPTOOLS = PYPROJECT["tool"]["setuptools"]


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


def imported_modules():
    """The shipped baseline counts, because it runs in our own Python where there is no image."""
    for folder in SETUPTOOLS["package-dir"].values():
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield node.module


def test_every_imported_library_is_declared_with_its_lowest_version():
    project = PYPROJECT["project"]
    required = list(map(Requirement, project["dependencies"]))
    extras = project["optional-dependencies"]
    optional = [
        Requirement(one) for name in extras.keys() - {"test", "lint"} for one in extras[name]
    ]
    declared = {canonicalize_name(one.name) for one in required + optional}
    not_libraries = {"mlebench_hub", "_typeshed", "init_files", "baseline", "aide"}
    modules = {name.partition(".")[0] for name in imported_modules()}
    providers = packages_distributions()

    assert not [
        module
        for module in modules - not_libraries - sys.stdlib_module_names
        if declared.isdisjoint(map(canonicalize_name, providers.get(module, [module])))
    ]
    assert not [one.name for one in required if ">=" not in str(one.specifier)]


@pytest.mark.parametrize("name", ["cards", "graders", "loaders", "prepare"])
def test_a_clone_has_each_top_level_folder_as_a_subpackage(name):
    assert os.readlink(ROOT / "mlebench_hub" / name) == f"../{name}"
