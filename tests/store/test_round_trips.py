import pytest

from support.cases import TASK_IDS
from support.trees import contents


@pytest.mark.parametrize("task", TASK_IDS)
def test_every_case_goes_through_both_layouts_unchanged(task, case, in_folder, tmp_path, caplog):
    case(task).put_prepared(in_folder.source)
    wanted = contents(in_folder.source, task)

    # Two cases have tens of thousands of files, which the Hub would not take loose either.
    for layout in ("loose", "archive") if len(wanted) < 10_000 else ("archive",):
        pushed = in_folder.push(task, layout=layout, shard_size="200kB", edition="v1")
        pulled = in_folder.pull(task, data_dir=tmp_path / layout)

        assert (pushed.status, pulled.status) == ("done", "done"), (pushed, pulled)
        assert contents(tmp_path / layout, task) == wanted
    assert "no tables" not in caplog.text
