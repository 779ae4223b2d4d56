"""A Hugging Face hub on loopback, with as much as the real client needs."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockHub:
    def __init__(self):
        # Each model's commits, oldest first, with their files.
        self.models = {}
        self.requests = []
        handler = type("Handler", (_Handler,), {"hub": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def publish(self, name, files):
        commit = hashlib.sha1(repr((name, files)).encode()).hexdigest()
        self.models.setdefault(name, {})[commit] = files
        return commit

    def variables(self, home):
        return {"HOME": home, "HF_ENDPOINT": self.url, "HF_HUB_DISABLE_XET": "1"}

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.hub.requests.append(self.path)
        pattern = r"(/api/models)?/(\w+/\w+)(?:/(resolve|revision|tree)/(\w+))?/?(.*)"
        _, name, action, commit, path = re.fullmatch(pattern, self.path.partition("?")[0].replace("-", "_")).groups()
        commits = self.hub.models.get(name)
        if not commits:
            return self._send(b"", 404, **{"X-Error-Code": "RepoNotFound"})
        commit = commit if commit in commits else list(commits)[-1]
        files = commits[commit]
        if action == "tree":
            listed = [{"type": "file", "path": path, "size": len(files[path]), "oid": "0" * 40} for path in files]
            return self._send(json.dumps(listed).encode())
        if action != "resolve":
            siblings = [{"rfilename": path} for path in files]
            info = {"id": name, "sha": commit, "siblings": siblings, "cardData": {"license": "mit"}}
            return self._send(json.dumps({**info, "pipeline_tag": "scaling"}).encode())
        if path not in files:
            return self._send(b"", 404, **{"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        return self._send(files[path], ETag=hashlib.sha256(files[path]).hexdigest(), **{"X-Repo-Commit": commit})

    do_HEAD = do_GET

    def _send(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
