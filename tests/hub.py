"""As much of the Hugging Face Hub as publishing and loading use, on loopback."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.may_create = True  # what the token allows
        self.private, self.commits, self.large = {}, {}, {}  # commits: repository, revision, files


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def do_PUT(self):
        self.server.large[self.path[1:]] = self.body()
        self.answer({})

    def do_POST(self):
        hub, body = self.server, self.body()
        if match := re.match(r"/api/models/(.+)/commit/main", self.path):
            files = dict(hub.commits[match[1]].get("main", {}))
            for line in map(json.loads, body.splitlines()):
                value = line["value"]
                if line["key"] == "deletedFile":
                    del files[value["path"]]
                elif line["key"] != "header":
                    files[value["path"]] = hub.large.get(value.get("oid")) or base64.b64decode(
                        value["content"]
                    )
            hub.commits[match[1]] |= {"main": files, commit_of(files): files}
            url = f"{hub.url}/{match[1]}/commit/{commit_of(files)}"
            return self.answer({"commitUrl": url, "commitOid": commit_of(files)})
        asked = json.loads(body)
        if self.path == "/api/repos/create":
            name = f"{asked['organization']}/{asked['name']}"
            if not hub.may_create:
                return self.answer({"error": "You don't have the rights"}, 403)
            if name in hub.commits:
                return self.answer({"error": "You already created this model repo"}, 409)
            hub.private[name], hub.commits[name] = (
                asked.get("private") or asked.get("visibility") == "private",
                {},
            )
            return self.answer({"url": f"{hub.url}/{name}"})
        if "/preupload/" in self.path:
            modes = {
                f["path"]: "lfs" if f["path"].endswith("tensors") else "regular"
                for f in asked["files"]
            }
            return self.answer(
                {
                    "files": [
                        {"path": p, "uploadMode": m, "shouldIgnore": False}
                        for p, m in modes.items()
                    ]
                }
            )
        upload = [
            own | {"actions": {"upload": {"href": f"{hub.url}/{own['oid']}"}}}
            for own in asked.get("objects", ())
        ]
        return self.answer({"objects": upload})

    def do_GET(self):
        hub = self.server
        match = re.match(r"(?:/api/models)?/([^/]+/[^/?]+)(?:/resolve/([^/]+)/(.+))?", self.path)
        if not match or match[1] not in hub.commits:
            return self.answer({}, 404, X_Error_Code="RepoNotFound")
        files = hub.commits[match[1]].get(match[2] or "main")
        if not match[2]:
            siblings = [{"rfilename": name} for name in files or ()]
            return self.answer(
                {"id": match[1], "private": hub.private[match[1]], "siblings": siblings}
            )
        if files is None or match[3] not in files:
            return self.answer(
                {}, 404, X_Error_Code="EntryNotFound" if files else "RevisionNotFound"
            )
        tag = hashlib.sha256(files[match[3]]).hexdigest()
        return self.answer(files[match[3]], ETag=f'"{tag}"', X_Repo_Commit=commit_of(files))

    do_HEAD = do_GET


def commit_of(files):
    return hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()
