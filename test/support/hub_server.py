"""A Hugging Face hub on loopback, with the replies and headers of the real one."""

import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


def is_large(name):
    """Large files live on a CDN under their SHA-256, and the others in Git."""
    return name.endswith(".safetensors")


def git_hash(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def blob_hash(name, content):
    return hashlib.sha256(content).hexdigest() if is_large(name) else git_hash(content)


@dataclass
class Repository:
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)
    # Present if the repository is gated.
    token: str | None = None


@dataclass
class Request:
    method: str
    path: str
    headers: dict


class Site(ThreadingHTTPServer):
    """Records each request and passes its handler to `answer`, until the `with` block ends."""

    request_queue_size = 64

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer = answer
        self.requests = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append(Request(self.command, self.path, dict(self.headers)))
        try:
            self.server.answer(self)
        except ConnectionError:
            self.close_connection = True

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=None, length=None):
        """With a `length` beyond the body's, the caller sends the rest or hangs up."""
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.send_header("Content-Length", str(len(body) if length is None else length))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def asked_span(http, size):
    """The first byte that a request asks for, and the one after its last."""
    first, last = re.findall(r"(\d+)-(\d*)", http.headers.get("Range", "0-"))[0]
    return int(first), int(last) + 1 if last else size


def reply_in_range(http, content, headers=None, cut_after=None):
    """With `cut_after` it sends only so many bytes, and hangs up once the caller returns."""
    first, end = asked_span(http, len(content))
    status, headers = 200, dict(headers or {})
    if http.headers["Range"]:
        status, headers["Content-Range"] = 206, f"bytes {first}-{end - 1}/{len(content)}"
    http.reply(status, memoryview(content)[first:end][:cut_after], headers, length=end - first)
    http.close_connection |= cut_after is not None


class Hub:
    """Answers for the hub. `cdn` is another origin, which has the large files."""

    def __init__(self):
        self.repositories = {}
        self.large_files = {}
        # Each is called once, in place of the CDN's next download, with the handler and the file.
        self.cdn_faults = []
        self.site = Site(self.answer)
        self.cdn = Site(self.answer_as_cdn)

    def publish(self, name, files, ref="main", token=None):
        """Adds a commit with these files, and returns its id."""
        repository = self.repositories.setdefault(name, Repository(token=token))
        commit = hashlib.sha1(repr((name, files)).encode()).hexdigest()
        repository.commits[commit] = files
        repository.refs[ref] = commit
        self.large_files |= {blob_hash(*file): file[1] for file in files.items()}
        return commit

    def downloads(self):
        return [each for each in self.site.requests + self.cdn.requests if each.method == "GET"]

    def forget_requests(self):
        self.site.requests.clear()
        self.cdn.requests.clear()

    def answer(self, http):
        route = r"(?:/api/models)?/([^/]+/[^/]+)(?:/(resolve|revision|tree)/([^/]+)/?(.*))?"
        name, action, revision, file = re.fullmatch(route, urlsplit(http.path).path).groups()
        repository = self.repositories.get(name)
        if repository is None:
            return http.reply(401, headers={"X-Error-Code": "RepoNotFound"})
        if repository.token and http.headers["Authorization"] != f"Bearer {repository.token}":
            return http.reply(401, headers={"X-Error-Code": "GatedRepo"})
        revision = unquote(revision or "main")
        commit = repository.refs.get(revision, revision)
        if commit not in repository.commits:
            return http.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        files = repository.commits[commit]
        if action == "resolve":
            return self.send_file(http, commit, unquote(file), files.get(unquote(file)))
        if action == "tree":
            return http.reply(
                200, json.dumps([tree_entry(*each) for each in files.items()]).encode()
            )
        siblings = [{"rfilename": each} for each in files]
        return http.reply(
            200, json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode()
        )

    def send_file(self, http, commit, name, content):
        headers = {"X-Repo-Commit": commit}
        if content is None:
            return http.reply(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        digest = blob_hash(name, content)
        if not is_large(name):
            return http.reply(200, content, headers | {"ETag": f'"{digest}"'})
        headers |= {"X-Linked-ETag": f'"{digest}"', "X-Linked-Size": len(content)}
        # By name, since huggingface_hub follows a redirect to the hub's own host.
        location = f"http://localhost:{self.cdn.server_port}/{digest}"
        return http.reply(302, headers=headers | {"Location": location})

    def answer_as_cdn(self, http):
        content = self.large_files[urlsplit(http.path).path[1:]]
        if http.command == "GET" and self.cdn_faults:
            return self.cdn_faults.pop(0)(http, content)
        return reply_in_range(http, content, {"ETag": '"not-a-hash"'})


def tree_entry(name, content):
    entry = {"type": "file", "path": name, "size": len(content), "oid": git_hash(content)}
    if is_large(name):
        entry["lfs"] = {"oid": blob_hash(name, content), "size": len(content), "pointerSize": 130}
    return entry
