"""A stand-in for GitHub: a bare remote, runners' checkouts, and the comments API on loopback."""

import itertools
import json
import os
import re
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from support import ROOT, Project

TOKEN = "ghs_madeUpForTheseTests0123456789"


class Api(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/v3"
        self.comments, self.requests, self.ids = {}, [], itertools.count(1)
        self.mishaps = []
        """Answers to give first: a method, a status, headers, and whether it is carried out."""

    def add(self, issue, body, kind="Bot"):
        id = next(self.ids)
        user = {"type": kind, "login": kind.lower()}
        self.comments[id] = {"id": id, "issue": issue, "body": body, "user": user}

    def bodies(self, issue):
        return [one["body"] for one in self.comments.values() if one["issue"] == issue]


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        api, method = self.server, self.command
        api.requests.append(method)
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or self.path.endswith("/user"):
            return self.answer(403, {"message": "Resource not accessible by integration"})
        if len(sent.get("body", "")) > 65_536:
            return self.answer(422, {})
        if api.mishaps and api.mishaps[0][0] == method:
            _, status, headers, carried_out = api.mishaps.pop(0)
            if carried_out:
                self.carry_out(sent)
            return self.answer(status, {}, headers)
        return self.answer(*self.carry_out(sent))

    def carry_out(self, sent):
        api, url = self.server, urlsplit(self.path)
        number = int(re.search(r"/repos/team/models/issues/(?:comments/)?(\d+)", url.path)[1])
        if self.command == "POST":
            api.add(number, sent["body"])
        elif self.command == "PATCH":
            api.comments[number]["body"] = sent["body"]
        elif self.command == "DELETE":
            del api.comments[number]
        else:
            query = parse_qs(url.query)
            size, page = int(query["per_page"][0]), int(query.get("page", [1])[0])
            rest = [c for c in api.comments.values() if c["issue"] == number][size * (page - 1) :]
            link = f"{api.url}/repos/team/models/issues/{number}/comments?per_page={size}"
            more = {"Link": f'<{link}&page={page + 1}>; rel="next"'} if len(rest) > size else {}
            return 200, rest[:size], more
        return 200, {}

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass

    do_GET = do_POST = do_PATCH = do_DELETE = handle_any


@pytest.fixture
def api(monkeypatch):
    with Api() as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_REPOSITORY", "team/models")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        server.token = TOKEN
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@dataclass
class Job:
    checkout: Project
    variables: dict
    log: str = ""
    artifact: str = ""

    @property
    def summary(self):
        return Path(self.variables["GITHUB_STEP_SUMMARY"]).read_text()

    def run(self, *command, **variables):
        done = self.checkout.call(*command, **self.variables | variables)
        self.log += done.stdout + done.stderr
        assert "Traceback" not in self.log, self.log
        assert TOKEN not in self.log
        return done.returncode

    def pytest(self, *arguments, **variables):
        return self.run(sys.executable, "-m", "pytest", *arguments, **variables)

    def action(self, *, report=False, **given):
        """Runs action.yml's shell steps as a runner does, and gives the last exit status.

        The report takes as long as the verdict, so it is written only where a test reads it.
        """
        action = yaml.safe_load((ROOT / "action.yml").read_text())
        known = {"github.token": TOKEN}

        def filled(text):
            return re.sub(r"\$\{\{ (.+?) \}\}", lambda found: known.get(found[1], ""), text)

        given = {"install": "false"} | given
        for name, about in action["inputs"].items():
            known[f"inputs.{name}"] = given.get(name, filled(about["default"]))
        for step in action["runs"]["steps"]:
            name, sign, value = re.fullmatch(
                r"(\S*) ?(==|!=) '(.*)'", step.get("if", "== ''")
            ).groups()
            if (known.get(name, "") == value) != (sign == "==") or (
                step.get("id") == "report" and not report
            ):
                continue
            if "uses" in step:
                self.artifact = Path(filled(step["with"]["path"])).read_text()
                continue
            assert "${{" not in step["run"]
            output = Path(self.variables["RUNNER_TEMP"], "output")
            output.write_text("")
            variables = {name: filled(text) for name, text in step.get("env", {}).items()}
            script = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"])
            if status := self.run(*script, GITHUB_OUTPUT=str(output), **variables):
                break
            for name, value in re.findall(r"^(.+?)=(.*)$", output.read_text(), re.M):
                known[f"steps.{step['id']}.outputs.{name}"] = value
        self.outputs = {name: filled(about["value"]) for name, about in action["outputs"].items()}
        return status


class GitHub:
    def __init__(self, developer, api):
        self.developer, self.api, self.jobs = developer, api, itertools.count()
        self.remote = Project(developer.path.with_name("remote.git"))
        self.remote.git("init", "-q", "--bare", "-b", "main")
        self.remote.git("config", "uploadpack.allowAnySHA1InWant", "true")
        developer.git("init", "-q", "-b", "main")
        developer.git("remote", "add", "origin", self.remote.path.as_uri())

    def push(self):
        """Pushes main, and gives the job that this starts."""
        before = self.remote.call("git", "rev-parse", "-q", "--verify", "main").stdout.strip()
        self.developer.git("push", "-q", "origin", "main")
        commit = self.developer.git("rev-parse", "main")
        return self.job("push", {"before": before or "0" * 40}, commit, "refs/remotes/origin/main")

    def pull_request(self, number, *, fork=False, at_head=False, event="pull_request"):
        """Proposes the developer's HEAD, and gives its job."""
        git, ref = self.developer.git, f"refs/pull/{number}"
        head, base = git("rev-parse", "HEAD"), git("rev-parse", "origin/main")
        tree = git("merge-tree", "--write-tree", base, head)
        merge = git("commit-tree", tree, "-p", base, "-p", head, "-m", f"Merge {head} into {base}")
        git("push", "-qf", "origin", f"{head}:{ref}/head", f"{merge}:{ref}/merge")
        about = {
            "number": number,
            "base": {"sha": base, "repo": {"full_name": "team/models"}},
            "head": {"sha": head, "repo": {"full_name": "other/models" if fork else "team/models"}},
        }
        commit = base if event == "pull_request_target" else head if at_head else merge
        job = self.job(event, {"pull_request": about}, commit, f"refs/remotes/pull/{number}/merge")
        if fork:
            job.checkout.git("config", "remote.origin.receivepack", "echo 403 >&2; exit 1 #")
        return job

    def job(self, event, payload, commit, ref):
        folder = self.remote.path.with_name(f"runner{next(self.jobs)}")
        checkout = Project(folder / "models")
        checkout.git("init", "-q")
        checkout.git("remote", "add", "origin", self.remote.path.as_uri())
        checkout.git(
            "fetch", "-q", "--no-tags", "--prune", "--depth=1", "origin", f"+{commit}:{ref}"
        )
        checkout.call("git", "checkout", "-q", "--force", ref, GIT_LFS_SKIP_SMUDGE="1")
        (folder / "event.json").write_text(json.dumps(payload))
        variables = {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": self.api.url,
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_REPOSITORY": "team/models",
            "GITHUB_SHA": commit,
            "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
            "GITHUB_WORKSPACE": str(checkout.path),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "RUNNER_TEMP": str(folder),
        }
        return Job(checkout, variables)


@pytest.fixture
def github(project, api):
    return GitHub(project, api)
