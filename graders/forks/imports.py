"""Importing a fork task's files, without the fork.

Only the task's own modules get the `__import__` below. Nothing is added to `sys.path`, and no
module is registered as `mlebench`, so an installed one is neither used nor disturbed.
"""

import builtins
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from mlebench_hub.catalog.forks import ForkTask
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.graders.forks import helpers

KNOWN_PACKAGES = ("mlebench", "biomlbench")
# The fork's files of these names import its whole runner, so our helpers always stand in.
RUNNER_MODULES = ("utils", "grade_helpers")


class MissingHelper(ImportError):
    pass


class Importer:
    """Each instance runs the files anew. `print` in them calls `on_print`."""

    def __init__(self, task: ForkTask, on_print: Callable[..., None]) -> None:
        self._task, self._folder = task, task.require_folder()
        self._package = _own_package(task)
        self._builtins = vars(builtins) | {"__import__": self._import, "print": on_print}
        self._modules: dict[str, ModuleType] = {}
        self._lock = threading.RLock()

    def function(self, reference: str) -> Callable[..., Any]:
        """Import `MODULE:FUNCTION`, as config.yaml names it."""
        name, _, attribute = reference.partition(":")
        if not ((place := self._locate(name)) and _source_at(place)):
            name = f"{self._package}.{name.rpartition('.')[2]}"
        if not (path := _source_at(place := self._locate(name) or self._folder)):
            raise UsageError(f"There is no Python file {place}.py.", hint="Check config.yaml.")
        try:
            function: Callable[..., Any] | None = vars(self._module(name)).get(attribute)
        except (Exception, SystemExit) as error:
            raise self.explain(error) from error
        if not callable(function):
            raise UsageError(
                f"{path} has no function {quote(attribute)}.", hint="Check config.yaml."
            )
        return function

    def explain(self, error: BaseException) -> UsageError:
        """An error of the task's code, with its file and line."""
        explained = self._task.own_error(error)
        if isinstance(error, MissingHelper):
            explained.hint = "Copy it from the fork into a file of the task, and import that."
        elif isinstance(error, ModuleNotFoundError):
            explained.hint = "Install that package where mlebench-hub is installed."
        return explained

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top, prefix = name.partition(".")[0], ""
        if level:
            name = resolve_name("." * level + name, (globals or {})["__package__"])
        elif top not in sys.stdlib_module_names and (self._folder / f"{top}.py").is_file():
            prefix = f"{self._package}."
        elif top not in (*KNOWN_PACKAGES, self._package.partition(".")[0]):
            return builtins.__import__(name, globals, locals, fromlist or ())
        module = self._module(prefix + name)
        for wanted in fromlist or ():
            if wanted != "*" and not hasattr(module, wanted) and "__file__" not in vars(module):
                raise MissingHelper(_not_supplied(prefix + name, wanted))
        return module if fromlist else self._module(prefix + top)

    def _module(self, name: str) -> ModuleType:
        with self._lock:
            if name in self._modules:
                return self._modules[name]
            place = self._locate(name)
            path = _source_at(place) if place else None
            # A fork's packages import much that a task does not need, so they stay empty.
            if path and (path.name != "__init__.py" or path.is_relative_to(self._folder)):
                return self._run(name, path)
            module = self._modules[name] = ModuleType(name)
            if not f"{name}.".startswith(f"{self._package}."):
                vars(module).update({one: getattr(helpers, one) for one in helpers.__all__})
            vars(module)["__getattr__"] = partial(self._submodule, name)
            return module

    def _submodule(self, package: str, attribute: str) -> ModuleType:
        name = f"{package}.{attribute}"
        place = self._locate(name)
        is_there = place and (_source_at(place) or place.is_dir())
        if is_there or attribute in (*RUNNER_MODULES, "metrics", "competitions", "tasks"):
            return self._module(name)
        raise AttributeError(_not_supplied(package, attribute))

    def _run(self, name: str, path: Path) -> ModuleType:
        # Pickle and dataclasses look a module up by its name.
        alias = f"mlebench_hub_fork_{abs(hash(path))}"
        module = self._modules[name] = sys.modules[alias] = ModuleType(alias)
        is_package = path.name == "__init__.py"
        package = name if is_package else name.rpartition(".")[0]
        vars(module).update(__file__=str(path), __package__=package, __builtins__=self._builtins)
        if is_package:
            vars(module)["__getattr__"] = partial(self._submodule, name)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del self._modules[name]
            raise
        return module

    def _locate(self, name: str) -> Path | None:
        """Where a module would be: in the task's folder, or above it if that is in a checkout."""
        wanted, package, folder = name.split("."), self._package.split("."), self._folder
        if len(wanted) == 2 and wanted[1] in RUNNER_MODULES and len(package) > 1:
            return None
        for height, above in enumerate([folder, *folder.parents][: len(package)]):
            names = package[: len(package) - height]
            if wanted[: len(names)] == names and (not height or above.name == names[-1]):
                return above.joinpath(*wanted[len(names) :])
        return None


def _own_package(task: ForkTask) -> str:
    """The name under which the fork knows the task's folder. A task may borrow another's code."""
    references = (task.config.recipe, task.config.metric)
    packages = [reference.partition(":")[0].rpartition(".")[0] for reference in references]
    name = task.fork_id.rpartition("/")[2]
    own = (package for package in packages if package.endswith(f".{name}"))
    return next(own, packages[0]) or f"mlebench.competitions.{name}"


def _source_at(place: Path) -> Path | None:
    return next(filter(Path.is_file, [Path(f"{place}.py"), place / "__init__.py"]), None)


def _not_supplied(module: str, name: str) -> str:
    return f"{module}.{name} is not in the task's folder, and mlebench-hub does not supply it"
