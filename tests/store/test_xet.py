"""Downloads through Xet, which the client uses by default."""

import pytest
from huggingface_hub import constants

from support.trees import contents, make_tree

pytest.importorskip("hf_xet")


@pytest.fixture
def lab(on_hub, monkeypatch):
    make_tree(on_hub.source)
    on_hub.push(layout="archive")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    return on_hub


@pytest.mark.parametrize(
    ("kind", "match", "details"),
    [
        ("drop", "GET /_xorb", {"offset": 100, "count": 7}),
        ("flip", "GET /_xorb", {"offset": 4, "count": 7}),
        ("drop", "reconstructions", {"offset": 10, "count": 7}),
        ("status", "GET /_xorb", {"status": 403, "count": 7}),
        ("status", "reconstructions", {"status": 401}),
    ],
)
def test_a_pull_outlives_more_faults_than_xet_retries(lab, kind, match, details):
    lab.hub.add_fault(kind, match, **details)

    outcome = lab.pull()

    assert outcome.ok, outcome.message
    assert lab.hub.stats["faults"] == details.get("count", 1)
    assert contents(lab.target) == contents(lab.source)


@pytest.mark.parametrize(
    ("kind", "match", "words"),
    [
        ("drop", "GET /_xorb", "keeps dropping"),
        ("status", "GET /_xorb", "may read it"),
        ("status", "GET .*/resolve/", "may read it"),
    ],
)
def test_a_download_that_keeps_failing_is_not_blamed_on_the_quota(lab, kind, match, words):
    lab.hub.add_fault(kind, match, status=403, message="No storage", count=1000)

    message = lab.pull().message

    assert words in message
    assert not any(word in message for word in ("quota", "Pushing", "SECRET", "Unexpected"))
