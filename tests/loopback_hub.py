"""Enough of the Hub's HTTP interface, on 127.0.0.1, to push a model repo and download it again."""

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

    def sha(self, repo):
        return hashlib.sha1(repr(sorted(self.repos[repo].items())).encode()).hexdigest()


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
            return self.reply({})
        if self.path == "/api/repos/create":
            asked = json.loads(body)
            hub.repos.setdefault(repo := f"{asked['organization']}/{asked['name']}", {})
            hub.private.setdefault(repo, bool(asked.get("private")) or asked.get("visibility") == "private")
            return self.reply({"url": f"{hub.url}/{repo}"})
        repo, action = re.match(r"/api/models/([^/]+/[^/]+)/(\w+)", self.path).groups()
        if action == "preupload":
            asked = json.loads(body)["files"]
            return self.reply({"files": [one | {"uploadMode": "regular", "shouldIgnore": False} for one in asked]})
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                hub.repos[repo][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del hub.repos[repo][line["value"]["path"]]
        return self.reply({"commitUrl": f"{hub.url}/{repo}/commit/{hub.sha(repo)}", "commitOid": hub.sha(repo)})

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        found = re.match(r"(/api/models)?/([^/]+/[^/]+)(?:/(\w+)/[^/]+/?(.*))?", path)
        if not found or found[2] not in hub.repos:
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        _, repo, action, name = found.groups()
        files, commit = hub.repos[repo], {"X-Repo-Commit": hub.sha(repo)}
        oids = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
        if action == "tree":
            listed = [one for one in files if one.startswith(name)]
            return self.reply(
                [{"type": "file", "path": one, "size": len(files[one]), "oid": oids[one]} for one in listed]
            )
        if action != "resolve":
            siblings = [{"rfilename": name} for name in files]
            return self.reply({"id": repo, "sha": hub.sha(repo), "private": hub.private[repo], "siblings": siblings})
        if name not in files:
            return self.reply({}, 404, commit | {"X-Error-Code": "EntryNotFound"})
        return self.reply(files[name], headers=commit | {"ETag": f'"{oids[name]}"'})

    do_HEAD = do_GET
