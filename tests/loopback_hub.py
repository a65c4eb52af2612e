"""Enough of the Hub's HTTP interface, on 127.0.0.1, to push a repo and download it again."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.repos, self.private = f"http://127.0.0.1:{self.server_port}", {}, {}
        self.snapshots, self.branches = {}, {}  # Files by commit; commits by (repo, name), other than `main`.
        self.tokens, self.requests = {}, []  # The token that a repo demands; every path that was asked for.

    def publish(self, repo, folder, branch=None):
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        before, self.repos[repo] = self.repos.get(repo), files
        self.private.setdefault(repo, False)
        commit = self.sha(repo)
        if branch:
            self.branches[repo, branch], self.repos[repo] = commit, before
        return commit

    def sha(self, repo):
        commit = hashlib.sha1(repr(sorted(self.repos[repo].items())).encode()).hexdigest()
        self.snapshots[commit] = dict(self.repos[repo])
        return commit


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/validate-yaml":
            unknown = b"license: no-such" in body
            return self.reply({"errors": [{"message": "unknown licence"}] * unknown}, 400 if unknown else 200)
        if self.path == "/api/repos/create":
            asked = json.loads(body)
            hub.repos.setdefault(repo := f"{asked['organization']}/{asked['name']}", {})
            hub.private.setdefault(repo, bool(asked.get("private")) or asked.get("visibility") == "private")
            return self.reply({"url": f"{hub.url}/{repo}"})
        hub.requests.append(self.path)
        repo, action = re.match(r"/api/\w+/([^/]+/[^/]+)/([\w-]+)", self.path).groups()
        if action == "branch":
            return self.reply({})
        if action == "preupload":
            asked = json.loads(body)["files"]
            return self.reply({"files": [one | {"uploadMode": "regular", "shouldIgnore": False} for one in asked]})
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                hub.repos[repo][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del hub.repos[repo][line["value"]["path"]]
        made = {"commitUrl": f"{hub.url}/{repo}/commit/{hub.sha(repo)}", "commitOid": hub.sha(repo)}
        return self.reply(made | {"pullRequestUrl": f"{hub.url}/{repo}/discussions/1"})

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append(path)
        found = re.match(r"(/api/models|/api/datasets|/datasets)?/([^/]+/[^/]+)(?:/(\w+)/([^/]+)/?(.*))?", path)
        if not found or found[2] not in hub.repos:
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        _, repo, action, revision, name = (unquote(part or "") for part in found.groups())
        if repo in hub.tokens and self.headers["Authorization"] != f"Bearer {hub.tokens[repo]}":
            return self.reply({}, 401, {"X-Error-Code": "RepoNotFound"})
        sha = revision if revision in hub.snapshots else hub.branches.get((repo, revision)) or hub.sha(repo)
        files, commit = hub.snapshots[sha], {"X-Repo-Commit": sha}
        oids = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
        if action == "tree":
            listed = [one for one in files if one.startswith(name)]
            return self.reply(
                [{"type": "file", "path": one, "size": len(files[one]), "oid": oids[one]} for one in listed]
            )
        if action != "resolve":
            siblings = [{"rfilename": name} for name in files]
            return self.reply({"id": repo, "sha": sha, "private": hub.private[repo], "siblings": siblings})
        if name not in files:
            return self.reply({}, 404, commit | {"X-Error-Code": "EntryNotFound"})
        return self.reply(files[name], headers=commit | {"ETag": f'"{oids[name]}"'})

    do_HEAD = do_GET
