import pytest

from support.engines import dockerd  # noqa: F401
from support.runs import lab, no_page  # noqa: F401
from support.sandboxes import bench  # noqa: F401


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Write an agent's folder from file names and texts. It has a start.sh unless that is None."""
    monkeypatch.chdir(tmp_path)

    def write(path="mine", files=()):
        root = tmp_path / path
        for name, text in ({"start.sh": "true\n"} | dict(files)).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if text is not None:
                (root / name).write_bytes(text.encode())
        return root

    return write
