"""GitHub and GitLab on loopback, with one request each. test_descriptions.py checks them."""

import base64
import itertools
import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

TOKEN = "a-dummy-token-for-tests"
NUMBER = 7
LEVELS = {"maintainer": 40, "author": 30, "visitor": 0, "muscle": 20}
_PAGE = 2


class Exchange(NamedTuple):
    method: str
    path: str
    query: dict
    body: object
    status: int
    answer: object


class Forge:
    """Serves a request from the branch `topic` to `main` of a repository."""

    def __init__(self, project):
        self.project, self.threads, self.exchanges, self.tokens = project, [], [], set()
        self.read_only, self.refusals, self.merged_at, self.hidden_lines = False, [], None, False
        self._ids = itertools.count(100)
        forge = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def answer(self):
                url, size = urlsplit(self.path), int(self.headers.get("content-length") or 0)
                body = json.loads(self.rfile.read(size)) if size else None
                forge.tokens.add(token := self.headers.get("authorization"))
                asked = self.command, url.path, dict(parse_qsl(url.query)), body
                status, answer, headers = forge.respond(*asked, token)
                forge.exchanges.append(Exchange(*asked, status, answer))
                data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
                self.send_response(status)
                for name, value in (headers | {"content-length": len(data)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PUT = do_PATCH = answer

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def head(self):
        return self.project.git("rev-parse", "topic")

    @property
    def inline(self):
        return [thread for thread in self.threads if thread["file"]]

    @property
    def summaries(self):
        firsts = (thread["comments"][0]["body"] for thread in self.threads)
        return [body for body in firsts if "muscle:summary" in body]

    @property
    def writes(self):
        return [e for e in self.exchanges if e.method != "GET" and e.status < 300]

    def start(self, author, body, file=None, line=None, first=None):
        place = {"file": file, "line": line, "first": first, "commit": self.head}
        self.threads.append(thread := {"comments": [], "resolved": False, **place})
        self.reply(thread, author, body)
        return thread

    def reply(self, thread, author, body):
        thread["comments"].append({"id": next(self._ids), "author": author, "body": body})

    def respond(self, method, path, query, body, token):
        if self.refusals and self.refusals[0][0] == method:
            _, status, headers = self.refusals.pop(0)
            return status, {"message": "Slow down, or come back later"}, headers
        if token != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        if self.read_only and method != "GET":
            return 403, {"message": "Resource not accessible by integration"}, {}
        for verb, pattern, handle in self.routes():
            if verb == method and (found := re.fullmatch(self.prefix + pattern, path)):
                status, answer = handle(body or query, *map(unquote, found.groups()))
                return (
                    self._paged(answer, query) if isinstance(answer, list) else (status, answer, {})
                )
        return 404, {"message": "Not Found"}, {}

    def _paged(self, items, query):
        page = int(query.get("page", 1))
        more = {"link": '<http://127.0.0.1:9/elsewhere>; rel="next"'}
        return (
            200,
            items[(page - 1) * _PAGE : page * _PAGE],
            more if len(items) > page * _PAGE else {},
        )

    def _adds(self, file, *lines):
        diff = self.project.git("diff", "-U0", "main...topic", "--", file)
        hunks = re.findall(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))?", diff)
        added = {int(first) + n for first, size in hunks for n in range(int(size or 1))}
        return set(lines) <= added and not self.hidden_lines

    def _edit(self, given, number):
        for thread in self.threads:
            if thread["comments"][0]["id"] == int(number):
                thread["comments"][0]["body"] = given["body"]
                return 200, {"id": int(number), "body": given["body"]}
        return 404, {"message": "Not Found"}

    def _add_summary(self, given):
        return 201, {"id": self.start("muscle", given["body"])["comments"][0]["id"]}

    def _file(self, path, commit):
        command = ["git", "cat-file", "blob", f"{commit}:{path}"]
        done = subprocess.run(
            command, cwd=self.project.root, env=self.project.env, capture_output=True
        )
        return None if done.returncode else done.stdout


class GitHub(Forge):
    prefix = "/api/"

    @property
    def env(self):
        names = {"GITHUB_API_URL": f"{self.url}/api/v3", "GITHUB_REPOSITORY": "shop/app"}
        run = {"GITHUB_ACTIONS": "true", "GITHUB_REF": f"refs/pull/{NUMBER}/merge"}
        return names | run | {"GITHUB_TOKEN": TOKEN}

    def routes(self):
        repository = "v3/repos/shop/app"
        pull, issue = f"{repository}/pulls/{NUMBER}", f"{repository}/issues/{NUMBER}"
        return [
            ("GET", "v3/user", lambda _: (403, {"message": "Not accessible by integration"})),
            ("GET", f"{repository}/pulls", lambda _: (200, [self._pull()])),
            ("GET", pull, lambda _: (200, self._pull())),
            ("GET", f"{issue}/comments", lambda _: (200, self._comments(inline=False))),
            ("GET", f"{pull}/comments", lambda _: (200, self._comments(inline=True))),
            ("GET", f"{repository}/collaborators/(.+)/permission", self._permission),
            ("GET", f"{repository}/contents/(.+)", self._contents),
            ("POST", f"{issue}/comments", self._add_summary),
            ("POST", f"{pull}/comments", self._add_inline),
            ("PATCH", f"{repository}/(?:issues|pulls)/comments/(\\d+)", self._edit),
            ("POST", "graphql", self._graphql),
        ]

    def _user(self, name):
        if name == "muscle":
            return {"login": "github-actions[bot]", "id": 1, "type": "Bot"}
        return {"login": name, "id": 2 + LEVELS[name], "type": "User"}

    def _pull(self):
        ends = {"head": "topic", "base": "main"}
        return {
            "number": NUMBER,
            "title": "Add totals",
            "body": None,
            "user": self._user("author"),
            "html_url": f"{self.url}/shop/app/pull/{NUMBER}",
            "merged_at": self.merged_at,
            "updated_at": self.merged_at or "2026-01-01T00:00:00Z",
            **{end: {"ref": r, "sha": self.project.git("rev-parse", r)} for end, r in ends.items()},
        }

    def _comments(self, *, inline):
        rows = []
        for thread in (each for each in self.threads if bool(each["file"]) == inline):
            for index, comment in enumerate(thread["comments"]):
                row = {"id": comment["id"], "node_id": f"C{comment['id']}", "body": comment["body"]}
                row |= {"user": self._user(comment["author"]), "author_association": "MEMBER"}
                if inline:
                    row |= {
                        "path": thread["file"],
                        "original_line": thread["line"],
                        "side": "RIGHT",
                    }
                    row |= {"original_commit_id": thread["commit"]}
                    row |= {"in_reply_to_id": thread["comments"][0]["id"]} if index else {}
                rows.append(row)
        return sorted(rows, key=lambda row: row["id"])

    def _permission(self, _, name):
        return 200, {"permission": "write" if name == "maintainer" else "read"}

    def _contents(self, query, path):
        if (data := self._file(path, query["ref"])) is None:
            return 404, {"message": "Not Found"}
        return 200, {
            "type": "file",
            "encoding": "base64",
            "content": base64.encodebytes(data).decode(),
        }

    def _add_inline(self, given):
        first = given.get("start_line", given["line"])
        if given["commit_id"] != self.head or not self._adds(given["path"], first, given["line"]):
            return 422, {"message": "Validation Failed"}
        thread = self.start("muscle", given["body"], given["path"], given["line"], first)
        return 201, {"id": thread["comments"][0]["id"]}

    def _graphql(self, given):
        variables, by_id = (
            given["variables"],
            {f"T{t['comments'][0]['id']}": t for t in self.inline},
        )
        if verb := re.search(r"(un)?resolveReviewThread", given["query"]):
            by_id[variables["threadId"]]["resolved"] = not verb[1]
            return 200, {"data": {verb[0]: {"thread": {"id": variables["threadId"]}}}}
        start = int(variables["after"] or 0)
        nodes = [{"id": id_, "comments": {"nodes": [{"id": f"C{id_[1:]}"}]}} for id_ in by_id]
        more = {"hasNextPage": len(nodes) > start + 1, "endCursor": str(start + 1)}
        threads = {"nodes": nodes[start : start + 1], "pageInfo": more}
        return 200, {"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}}


class GitLab(Forge):
    prefix = "/api/v4/"

    @property
    def env(self):
        names = {"CI_API_V4_URL": f"{self.url}/api/v4", "CI_PROJECT_PATH": "shop/app"}
        return names | {
            "GITLAB_CI": "true",
            "CI_MERGE_REQUEST_IID": str(NUMBER),
            "GITLAB_TOKEN": TOKEN,
        }

    def routes(self):
        project = "projects/shop%2Fapp"
        request = f"{project}/merge_requests/{NUMBER}"
        return [
            ("GET", "user", lambda _: (200, self._user("muscle"))),
            ("GET", f"{project}/merge_requests", lambda _: (200, [self._request(whole=False)])),
            ("GET", request, lambda _: (200, self._request(whole=True))),
            ("GET", f"{request}/discussions", lambda _: (200, [*map(self._thread, self.threads)])),
            ("GET", f"{project}/members/all/(\\d+)", self._member),
            ("GET", f"{project}/repository/files/([^/]+)/raw", self._raw),
            ("POST", f"{request}/notes", self._add_summary),
            ("POST", f"{request}/discussions", self._add_inline),
            ("PUT", f"{request}/notes/(\\d+)", self._edit),
            ("PUT", f"{request}/discussions/d(\\d+)", self._resolve),
        ]

    def _user(self, name):
        return {"id": 2 + LEVELS[name], "username": name}

    def _refs(self):
        base, start = (
            self.project.git("merge-base", "main", "topic"),
            self.project.git("rev-parse", "main"),
        )
        return {"base_sha": base, "start_sha": start, "head_sha": self.head}

    def _request(self, *, whole):
        found = {"iid": NUMBER, "title": "Add totals", "author": self._user("author")}
        found |= {"merged_at": self.merged_at} if self.merged_at else {}
        return found | ({"diff_refs": self._refs()} if whole else {})

    def _thread(self, thread):
        where = {
            "new_path": thread["file"],
            "new_line": thread["line"],
            "head_sha": thread["commit"],
        }
        notes = [
            {"id": each["id"], "body": each["body"], "author": self._user(each["author"])}
            | ({"position": where} if thread["file"] else {})
            for each in thread["comments"]
        ]
        return {"id": f"d{notes[0]['id']}", "notes": notes}

    def _member(self, _, number):
        level = int(number) - 2
        return (200, {"access_level": level}) if level else (404, {"message": "404 Not found"})

    def _raw(self, query, path):
        data = self._file(path, query["ref"])
        return (404, {"message": "404 File Not Found"}) if data is None else (200, data)

    def _add_inline(self, given):
        at = given["position"]
        if not self._refs().items() <= at.items() or not self._adds(at["new_path"], at["new_line"]):
            return 400, {"message": '400 Bad request - Note {:line_code=>["can\'t be blank"]}'}
        above = re.search(r"suggestion:-(\d+)\+0", given["body"])
        first = at["new_line"] - int(above[1] if above else 0)
        return 201, self._thread(
            self.start("muscle", given["body"], at["new_path"], at["new_line"], first)
        )

    def _resolve(self, given, number):
        (thread,) = (each for each in self.inline if each["comments"][0]["id"] == int(number))
        thread["resolved"] = given["resolved"]
        return 200, self._thread(thread)
