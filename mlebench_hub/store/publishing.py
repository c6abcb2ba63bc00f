"""Committing one side of a task, in several commits if the repo takes few files at a time.

The manifest changes in one commit, after all of its files are there, and stale files go after it.
Meanwhile, an `UnfinishedPush` record sends readers to the last commit that held the side whole.
"""

import secrets
from collections.abc import Callable, Sequence
from functools import partial

from mlebench_hub.cards.render import Pair
from mlebench_hub.datadir.layout import Side
from mlebench_hub.datadir.manifest import SUMS, Manifest, shard_path, side_prefix
from mlebench_hub.errors import RepoError
from mlebench_hub.store.base import CommitChanges, Revision, Upload
from mlebench_hub.store.index import (
    TaskState,
    UnfinishedPush,
    changes_to_publish,
    files_of_task,
    format_sums,
    read_state,
    read_sums,
    stale_files,
    unfinished_path,
)

INDEX_FILES = 5  # the manifest, the unfinished push, SHA256SUMS and two cards


class Publisher:
    """Each commit checks that the task is as this push last saw it, so two pushes never mix."""

    def __init__(
        self, upload: Upload, task_id: str, side: Side, seen: TaskState, force: bool
    ) -> None:
        self._upload = upload
        self._task_id = task_id
        self._side = side
        self._seen = seen
        self._may_override = force  # until it relies on files that it has committed
        self._record_path = unfinished_path(task_id)

    def commit_full_batches(self) -> None:
        """Commit files ahead of the manifest, until the rest fit into one commit with it."""
        room = self._upload.max_files - INDEX_FILES
        while len(waiting := self._upload.waiting()) > room:
            # Without a manifest, a reader would take this one archive for the whole side.
            batch = [path for path in waiting if path != shard_path(self._task_id)]
            self._commit(f"Push a part of {self._task_id}", self._add_part, batch[:room])

    def publish(self, manifest: Manifest, pair: Pair) -> None:
        self.commit_full_batches()
        edit = partial(self._add_manifest, manifest, pair)
        self._commit(f"Push {self._task_id}", edit, self._upload.waiting(), TaskState.of(manifest))
        while self._seen.unfinished:
            edit = partial(self._remove_stale, manifest)
            self._commit(f"Remove old files of {self._task_id}", edit, [])

    def withdraw(self) -> None:
        """Remove what this push, or a killed one, has sent. Readers keep the earlier version."""
        self._upload.discard()
        has_more = self._seen.whole_at is not None

        def remove_sent(head: Revision) -> CommitChanges:
            nonlocal has_more
            before = files_of_task(head.at(str(self._seen.whole_at)), self._task_id, self._side)
            now = files_of_task(head, self._task_id, self._side)
            sent = sorted(path for path in now if now[path] != before.get(path))
            room = self._upload.max_files - INDEX_FILES
            has_more = len(sent) > room
            return CommitChanges(self._add_part(head).writes, sent[:room])

        while has_more:
            self._commit(f"Withdraw a part of {self._task_id}", remove_sent, [])

    def _commit(
        self,
        message: str,
        edit: Callable[[Revision], CommitChanges],
        paths: Sequence[str],
        goal: TaskState | None = None,
    ) -> None:
        """Nothing is left to do if someone else has brought the task to the state `goal`."""
        # An attempt can succeed although it reports an error, even after the next one has begun.
        done = [goal] if goal else []

        def checked_edit(head: Revision) -> CommitChanges | None:
            state = read_state(head, self._task_id)
            if state in done and state != self._seen:
                done.append(state)
                return None
            if state != self._seen and not self._may_override:
                raise pushed_meanwhile(self._task_id, head.repo)
            self._seen = state
            changes = edit(head)
            done.append(state.after(changes, self._task_id))
            return changes

        self._upload.commit(message, checked_edit, paths)
        self._seen, self._may_override = done[-1], False

    def _add_part(self, head: Revision) -> CommitChanges:
        whole_at = self._seen.whole_at or head.commit
        writes = {self._record_path: self._record(whole_at)}
        if self._seen.manifest is None:
            # Earlier releases would take the files for an upload by hand. They refuse an upload
            # whose SHA256SUMS lists a missing file.
            missing = side_prefix(self._task_id, self._side) + "rest-of-an-unfinished-push"
            writes[SUMS] = format_sums(read_sums(head) | {missing: "0" * 64})
        return CommitChanges(writes, [])

    def _add_manifest(self, manifest: Manifest, pair: Pair, head: Revision) -> CommitChanges:
        return self._within_limit(changes_to_publish(head, manifest, pair))

    def _remove_stale(self, manifest: Manifest, head: Revision) -> CommitChanges:
        return self._within_limit(CommitChanges({}, stale_files(head, manifest)))

    def _within_limit(self, changes: CommitChanges) -> CommitChanges:
        """The record stays for as long as stale files do, so that a rerun removes them."""
        room = self._upload.max_files - len(self._upload.waiting()) - len(changes.writes) - 1
        if len(changes.deletes) > room:
            writes = {**changes.writes, self._record_path: self._record(None)}
            return CommitChanges(writes, changes.deletes[:room])
        record = [self._record_path] if self._seen.unfinished else []
        return CommitChanges(changes.writes, changes.deletes + record)

    def _record(self, whole_at: str | None) -> bytes:
        manifest, nonce = self._seen.manifest, secrets.token_hex(8)
        return UnfinishedPush(whole_at=whole_at, manifest=manifest, nonce=nonce).as_bytes()


def pushed_meanwhile(task_id: str, repo: str) -> RepoError:
    return RepoError(
        f"Someone else pushed {task_id} to {repo} meanwhile.",
        hint="Push again if yours is to replace theirs.",
    )
