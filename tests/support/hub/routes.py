"""The Hub's routes."""

import base64
import json
import re
import shutil
from collections import Counter
from pathlib import Path
from urllib.parse import parse_qs

from support.hub.faults import HubError, Json
from support.hub.repo import Repo, git_oid, listing
from support.hub.transport import BLOCK, BaseHandler, route

REPO = r"(?P<repo>\w[\w.-]*/\w[\w.-]*?)"
API = "/api/datasets/" + REPO
LARGE_SUFFIXES = (
    *("7z", "arrow", "bin", "bmp", "flac", "gif", "gz", "h5", "jpeg", "jpg", "mp3", "mp4"),
    *("npy", "npz", "parquet", "png", "tar", "tiff", "wav", "zip", "zst"),
)
CARD_RULES = {
    "license": r"other|unknown|mit|cc|"
    r"(cc0|cc-by|apache|bsd|[al]?gpl|odbl|odc|cdla|openrail)[a-z0-9.-]*",
    "license_name": r"[a-z0-9.-]+",
    "license_link": r"https://\S+|LICENSE(\.md)?",
    "split": r"\w+(\.\w+)*",
}


def pointer_to(blob: Path) -> Json:
    if not blob.exists():
        raise HubError(400, "A large file was never uploaded")
    size = blob.stat().st_size
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{blob.name}\nsize {size}\n"
    return {
        "sha256": blob.name,
        "size": size,
        "oid": git_oid(pointer.encode()),
        "pointerSize": len(pointer),
    }


class Handler(BaseHandler):
    @route("GET /api/whoami-v2")
    def whoami(self) -> Json:
        role = "write" if "write" in self.account()["repos"].values() else "read"
        auth = {"type": "access_token", "accessToken": {"displayName": "test", "role": role}}
        return {
            "type": "user",
            "name": self.account()["user"],
            "orgs": [],
            "isPro": False,
            "auth": auth,
        }

    @route("(?:POST|DELETE) /api/repos/(?P<verb>create|delete)", "write")
    def repos(self, verb: str) -> Json:
        spec = json.load(self.body)
        repo_id = f"{spec.get('organization') or self.account()['user']}/{spec['name']}"
        if spec.get("type") != "dataset" or not re.fullmatch(REPO, repo_id):
            raise HubError(400, "Only dataset repos with a valid name are served")
        if verb == "delete":
            shutil.rmtree(self.open_repo(repo_id, "write").dir)
            return {}
        if self.access(repo_id) != "write":
            raise HubError(403, "This token may not create a dataset in that namespace")
        repo, url = Repo(self.server.root, repo_id), f"{self.server.url}/datasets/{repo_id}"
        if repo.meta:
            raise HubError(409, "You already created this dataset repo", url=url)
        for folder in ("blobs", "commits"):
            (repo.dir / folder).mkdir(parents=True, exist_ok=True)
        repo.meta = {
            "private": spec.get("visibility") == "private" or bool(spec.get("private")),
            "gated": False,
        }
        repo.meta |= {"branch": {}, "tag": {}}
        rules = "".join(
            f"*.{suffix} filter=lfs diff=lfs merge=lfs -text\n" for suffix in LARGE_SUFFIXES
        )
        repo.commit("main", {".gitattributes": repo.store_small(rules.encode())}, "initial commit")
        return {"url": url, "name": repo_id}

    @route(f"GET {API}(?:/revision/(?P<rev>[^/]+))?", "read")
    def info(self, repo: Repo, rev: str = "main") -> Json:
        commit = repo.at(rev)
        siblings: list[Json] = [{"rfilename": path} for path in sorted(commit["files"])]
        for row in siblings if "blobs" in self.flags else []:
            file = commit["files"][row["rfilename"]]
            row |= {
                "size": file["size"],
                "blobId": file["oid"],
                "lfs": file if "pointerSize" in file else None,
            }
        about = {
            "id": repo.id,
            "author": repo.id.split("/")[0],
            "sha": commit["id"],
            "lastModified": commit["date"],
        }
        return {
            **about,
            "private": repo.meta["private"],
            "gated": repo.meta["gated"],
            "siblings": siblings,
        }

    @route(f"PUT {API}/settings", "write")
    def settings(self, repo: Repo) -> Json:
        if "visibility" in (spec := json.load(self.body)):
            spec["private"] = spec["visibility"] == "private"
        repo.meta |= {key: spec[key] for key in ("private", "gated") if key in spec}
        repo.save()
        return {}

    @route(f"GET {API}/auth-check", "read")
    @route(f"GET {API}/auth-check/write", "upload")
    def auth_check(self, repo: Repo) -> Json:
        return {}

    @route(f"GET {API}/tree/(?P<rev>[^/]+)(?:/(?P<folder>.*?)/?)?", "read")
    def tree(self, repo: Repo, rev: str, folder: str = "") -> None:
        rows, deep = listing(repo.at(rev), "expand" in self.flags), "recursive" in self.flags
        if (folder := folder.strip("/")) and rows.get(folder, {}).get("type") != "directory":
            raise HubError(404, f"{folder} does not exist on {rev}", "EntryNotFound")
        top = folder + "/" if folder else ""
        self.send_page(
            [rows[p] for p in rows if p.startswith(top) and (deep or "/" not in p[len(top) :])]
        )

    @route(f"POST {API}/paths-info/(?P<rev>[^/]+)", "read")
    def paths_info(self, repo: Repo, rev: str) -> list[Json]:
        form = parse_qs(self.body.read().decode())
        rows = listing(repo.at(rev), form.get("expand", [""])[0].lower() == "true")
        return [rows[path] for path in form.get("paths", []) if path in rows]

    @route(f"GET {API}/refs", "read")
    def refs(self, repo: Repo) -> Json:
        def rows(kind: str, under: str) -> list[Json]:
            return [
                {"name": n, "ref": f"refs/{under}/{n}", "targetCommit": sha}
                for n, sha in repo.meta[kind].items()
            ]

        return {
            "branches": rows("branch", "heads"),
            "tags": rows("tag", "tags"),
            "converts": [],
            "pullRequests": [],
        }

    @route(f"GET {API}/commits/(?P<rev>[^/]+)", "read")
    def history(self, repo: Repo, rev: str) -> None:
        rows = [{**repo.at(rev), "files": None}]
        while rows[-1]["parent"]:
            rows.append({**repo.at(rows[-1]["parent"]), "files": None})
        self.send_page(rows)

    @route(f"(?:POST|DELETE) {API}/(?P<kind>tag|branch)/(?P<name>[^/]+)", "write")
    def edit_ref(self, repo: Repo, kind: str, name: str) -> Json:
        if self.command == "DELETE":
            if (kind, name) == ("branch", "main") or not repo.meta[kind].pop(name, None):
                raise HubError(404, f"Invalid rev id: {name}", "RevisionNotFound")
        else:
            spec = json.load(self.body)
            name, rev = (
                (spec["tag"], name) if kind == "tag" else (name, spec.get("startingPoint", "main"))
            )
            if name in repo.meta[kind]:
                raise HubError(409, f"Reference already exists: {name}")
            repo.meta[kind][name] = repo.at(rev)["id"]
        repo.save()
        return {}

    @route("POST /api/validate-yaml")
    def validate_card(self, content: str = "") -> Json:
        header = re.match(
            r"\s*---\r?\n(.*?)\n---", content or json.load(self.body)["content"], re.S
        )
        for key, value in re.findall(
            r"^[ -]*(\w+): +([^\s\[].*)", header[1] if header else "", re.M
        ):
            if key in CARD_RULES and not re.fullmatch(CARD_RULES[key], value.strip("\r '\"")):
                raise HubError(
                    400,
                    "Invalid card metadata",
                    errors=[{"message": f'"{key}" may not be {value}'}],
                )
        return {"errors": [], "warnings": []}

    @route(f"POST {API}/preupload/(?P<rev>[^/]+)", "upload")
    def preupload(self, repo: Repo, rev: str) -> Json:
        files, rows = repo.at(rev)["files"], []
        for new in json.load(self.body)["files"]:
            path, binary = new["path"], b"\0" in base64.b64decode(new["sample"])
            large = binary or new["size"] >= 10_000_000 or path.rpartition(".")[2] in LARGE_SUFFIXES
            row = {"path": path, "uploadMode": "lfs" if large else "regular", "shouldIgnore": False}
            if old := files.get(path):
                row["oid"] = old["sha256" if "pointerSize" in old else "oid"]
            rows.append(row)
        return {"files": rows}

    @route(rf"POST /datasets/{REPO}\.git/info/lfs/objects/batch", "upload")
    def lfs_batch(self, repo: Repo) -> Json:
        objects = json.load(self.body)["objects"]
        for item in objects:
            if not repo.blob(item["oid"]).exists():
                item["actions"] = {
                    "upload": {"href": f"{self.server.url}/_lfs/{repo.id}/{item['oid']}"}
                }
        return {"transfer": "basic", "objects": objects}

    @route(rf"PUT /_lfs/{REPO}/(?P<oid>\w+)")
    def lfs_put(self, repo: Repo, oid: str) -> Json:
        if repo.store(iter(lambda: self.body.read(BLOCK), b"")) != oid:
            raise HubError(400, "The uploaded bytes do not match their SHA-256")
        return {}

    @route(f"POST {API}/commit/(?P<branch>[^/]+)", "write")
    def commit(self, repo: Repo, branch: str) -> Json:
        if branch not in repo.meta["branch"]:
            raise HubError(404, f"Invalid rev id: {branch}", "RevisionNotFound")
        header, files = json.loads(self.body.readline())["value"], dict(repo.at(branch)["files"])
        if not repo.meta["branch"][branch].startswith(header.get("parentCommit", "")):
            raise HubError(412, "A commit has happened since the given parent")
        lines = list(map(json.loads, self.body))
        for line in lines:
            kind, item, path = line["key"], line["value"], line["value"]["path"].strip("/")
            if kind == "file":
                content = base64.b64decode(item["content"])
                if path == "README.md" and content:
                    self.validate_card(content.decode())
                files[path] = repo.store_small(content)
            elif kind == "lfsFile":
                files[path] = pointer_to(repo.blob(item["oid"]))
            elif kind == "deletedFolder" and (
                inside := {p for p in files if p.startswith(path + "/")}
            ):
                files = {name: file for name, file in files.items() if name not in inside}
            elif kind != "deletedFile" or not files.pop(path, None):
                raise HubError(404, f"A file with this name doesn't exist: {path}", "EntryNotFound")
        if max(Counter(path.rpartition("/")[0] for path in files).values(), default=0) > 10_000:
            raise HubError(400, "Push rejected: too many files per directory (limit 10000)")
        sha = repo.commit(branch, files, header["summary"], header.get("description", ""))
        self.server.count(commits=1)
        self.server.commit_sizes.append(len(lines))
        return {
            "success": True,
            "commitOid": sha,
            "commitUrl": f"{self.server.url}/datasets/{repo.id}/commit/{sha}",
        }

    @route(f"(?:GET|HEAD) /datasets/{REPO}/resolve/(?P<rev>[^/]+)/(?P<path>.+)", "read")
    def resolve(self, repo: Repo, rev: str, path: str) -> None:
        commit = repo.at(rev)
        file, headers = commit["files"].get(path), {"X-Repo-Commit": commit["id"]}
        if not file:
            raise HubError(404, "Entry not found", "EntryNotFound", headers)
        if "pointerSize" not in file:
            self.send_file(repo.blob(file["sha256"]), {**headers, "ETag": f'"{file["oid"]}"'})
            return
        headers |= {"X-Linked-Etag": f'"{file["sha256"]}"', "X-Linked-Size": file["size"]}
        token_url = f"{self.server.url}/api/datasets/{repo.id}/xet-read-token/{rev}"
        headers |= {"X-Xet-Hash": file["sha256"], "Link": f'<{token_url}>; rel="xet-auth"'}
        self.send(
            302,
            {**headers, "Location": f"{self.server.url}/_cdn/{repo.id}/{file['sha256']}"},
            0,
            [],
        )

    @route(rf"(?:GET|HEAD) /_cdn/{REPO}/(?P<oid>\w+)")
    def cdn(self, repo: Repo, oid: str) -> None:
        self.send_file(repo.blob(oid), {"ETag": f'"{oid}"'})
