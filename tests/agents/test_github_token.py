"""Real git and gh under `-p github-token`, against a mock of GitHub."""

import base64
import os
import subprocess

import pytest
from model import Reply, Request, Server
from vendor import serve_every_host

TOKEN = "ghp_dummy0real1value2of3a4token"
GIT = "git -c user.name=a -c user.email=a@example.com"


class GitHub(Server):
    """Its repositories are private, and the real token opens all of them."""

    def __init__(self, repositories):
        super().__init__()
        self.repositories = repositories

    def answer(self, request: Request) -> Reply:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        if token != TOKEN:
            return Reply("{}", status=401, headers={"WWW-Authenticate": "Basic"})
        if request.headers["host"] == "api.github.com":
            return Reply('{"answer": "from-github"}')
        path, _, query = request.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(self.repositories),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": "POST" if request.data else "GET",
            "CONTENT_TYPE": request.headers.get("content-type", ""),
        }
        output = subprocess.check_output(
            ["git", "http-backend"], env=os.environ | variables, input=request.data
        )
        head, _, body = output.partition(b"\r\n\r\n")
        return Reply(body, head.decode().rpartition("Content-Type: ")[2])


@pytest.fixture
def github(world, stack):
    server = stack.enter_context(GitHub(world.outside))
    serve_every_host(server, world)
    world.env |= {"GH_TOKEN": TOKEN, "GIT_TERMINAL_PROMPT": "0"}
    for name in ("app", "other"):
        world.run("git", "init", "-q", "--bare", world.outside / f"me/{name}.git").ok()
    set_up = "git init -qb main; git remote add origin https://github.com/me/app.git"
    world.run("sh", "-ec", f"{set_up}; {GIT} commit -q --allow-empty -m first").ok()
    return server


def test_git_and_gh_reach_the_workspaces_repository_and_no_other(github, world, three_hosts):
    def confined(script):
        return world.confined("-p", "github-token", "sh", "-ec", script)

    run = confined(
        "git push -q origin main; git ls-remote; gh api 'repos/{owner}/{repo}/pulls'; env"
    )
    assert "refs/heads/main" in run.ok().out and "from-github" in run.out
    assert TOKEN not in run.out

    others = ["git ls-remote https://github.com/me/other.git", "gh api repos/me/other/pulls"]
    for command in others:
        run = confined(command)
        assert run.status != 0 and "outside its scope" in run.out + run.err
    assert "allow_unscoped" in confined("gh api graphql -f query=a").out
    assert not any(
        "other" in each.path and "authorization" in each.headers for each in github.requests
    )
    world.run("gh", "api", "repos/me/other/pulls").ok()
