"""`help()` is enough to use each public function."""

import inspect
import re

import pytest

import mlebench_hub
from mlebench_hub.runner.planning.options import RunOptions

PUBLIC = [getattr(mlebench_hub, name) for name in mlebench_hub.__all__]


@pytest.mark.parametrize("function", list(filter(inspect.isfunction, PUBLIC)))
def test_every_keyword_and_the_result_and_the_errors_are_documented(function):
    text, names = inspect.getdoc(function), list(inspect.signature(function).parameters)
    if "options" in names:
        names = [*names[:-1], *RunOptions.__annotations__]

    assert re.findall(r"^(Args|Returns|Raises):$", text, re.M) == ["Args", "Returns", "Raises"]
    assert [name for name in names if not re.search(rf"^    {name}:|`{name}`", text, re.M)] == []


@pytest.mark.parametrize("function", [mlebench_hub.run_agent, mlebench_hub.resume_runs])
def test_an_unknown_run_option_is_a_type_error(function):
    with pytest.raises(TypeError, match="unexpected keyword argument 'time_limits'"):
        function("dummy", time_limits="1h")
