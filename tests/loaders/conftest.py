import datasets
import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def public(case, data_dir):
    """Lay the reference's public side of a case in the data dir."""
    return lambda task: case(task).put_prepared(data_dir, sides=["public"]) / "public"
