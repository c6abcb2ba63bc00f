"""The server, and what a test can do to it and learn from it."""

import re
import threading
from collections import Counter
from http.server import ThreadingHTTPServer

from support.hub.faults import Fault
from support.hub.repo import Repo
from support.hub.xet import XetHandler


class Hub(ThreadingHTTPServer):
    request_queue_size = 256
    page_size = 1000

    def __init__(self):
        super().__init__(("127.0.0.1", 0), XetHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.stats_lock, self.write_lock = threading.Lock(), threading.Lock()
        self.stats = Counter()

    def start(self, root):
        """Serve from an empty folder, with the three usual tokens and no faults."""
        root.mkdir(parents=True)
        self.root, self.faults, self.tokens = root, [], {}
        self.stats.clear()
        self.commit_sizes = []  # the number of files that each commit added or deleted
        for level in ("write", "read", "none"):
            self.add_token(f"hf_{level}", {"*": level})
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def add_token(self, token, repos):
        """`repos` maps globs to levels of access; the first that matches wins."""
        self.tokens[token] = {"user": "tester", "repos": repos}

    def add_fault(self, kind, match, **details):
        self.faults.append(Fault(kind, match, **details))

    def files(self, repo_id):
        """The bytes of each file at a repo's head."""
        repo = Repo(self.root, repo_id)
        stored = repo.at("main")["files"]
        return {path: repo.blob(file["sha256"]).read_bytes() for path, file in stored.items()}

    def is_private(self, repo_id):
        """None if there is no such repo."""
        return Repo(self.root, repo_id).meta.get("private")

    def count(self, **amounts: int) -> None:
        with self.stats_lock:
            self.stats.update(amounts)

    def next_fault(self, request: str) -> Fault | None:
        with self.stats_lock:
            for fault in self.faults:
                if fault.count > 0 and re.search(fault.match, request):
                    fault.skip -= 1
                    if fault.skip < 0:
                        fault.count -= 1
                        self.stats["faults"] += 1
                        return fault
        return None
