"""The few routes of GitHub's API that Interlock calls, as GitHub Enterprise Server has them."""

import time

from tests.forge.mock import TOKEN, Conflict, MockForge, Refusal, route
from tests.support import write

REPO = "/repos/{owner}/{repo}"
PULL = REPO + "/pulls/{pull_number}"


def invalid(message):
    problem = {"resource": "PullRequest", "code": "custom", "message": message}
    return Refusal(422, {"message": "Validation Failed", "errors": [problem]})


class MockGitHub(MockForge):
    kind, program, host, path = "github", "gh", "hub.example.test", "team/project"
    prefix, head_ref = "/api/v3", "refs/pull/{}/head"

    def log_in(self):
        """With `http_unix_socket`, gh sends every call to that socket, whatever its host."""
        account = f"    user: operator\n    oauth_token: {TOKEN}\n"
        accounts = f"    users:\n        operator:\n            oauth_token: {TOKEN}\n"
        files = {
            "config.yml": f'version: "1"\nhttp_unix_socket: {self.folder / "socket"}\n',
            "hosts.yml": f"{self.host}:\n{account}{accounts}",
        }
        write(self.folder / "gh", files)
        self.environment["GH_HOST"] = self.host

    def faults(self):
        limit = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 590}
        return {
            "login": (401, {"message": "Bad credentials"}),
            "rate-limit": (403, {"message": "API rate limit exceeded for user ID 1."}, limit),
            "down": (502, "Bad Gateway"),
        }

    def _pull(self, request):
        return {
            "number": request.number,
            "node_id": f"PR_{request.number}",
            "html_url": f"https://{self.host}/{self.path}/pull/{request.number}",
            "state": "open" if request.state == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if request.state == "merged" else None,
            "title": request.title,
            "body": request.body or None,
            "draft": request.draft,
            "head": {"ref": request.branch, "sha": request.head, "repo": {"id": 2 if request.fork else 1}},
            "base": {"ref": request.base},
            "auto_merge": request.auto_merge and {"merge_method": request.auto_merge},
        }

    def _merge_state(self, request):
        if self.required_checks and request.head not in self._green:
            return "blocked"
        return "unstable" if self.failed_checks(request.head) else "clean"

    def _check_text(self, title, body):
        if not title.strip() or len(title) > 256 or len(body) > 65536:
            raise invalid("The title or the body is missing or too long")

    def _comments(self, number, wanted):
        for each in filter(wanted, self.numbered(number).comments):
            yield (
                each,
                {
                    "id": each["id"],
                    "user": {"login": each["author"], "type": "User"},
                    "body": each["text"],
                    "html_url": f"https://{self.host}/{self.path}/pull/{number}#comment-{each['id']}",
                    "author_association": "MEMBER" if each["member"] else "NONE",
                },
            )

    @route("GET", "/")
    def root(self, call):
        """`gh auth status` asks for the token's scopes here."""
        return {}

    @route("GET", REPO)
    def repository(self, call, owner, repo):
        if f"{owner}/{repo}" != self.path:
            raise Refusal(404, {"message": "Not Found"})
        return {
            "id": 1,
            "full_name": self.path,
            "owner": {"login": owner},
            "private": self.private,
            "allow_merge_commit": "merge" in self.methods,
            "allow_squash_merge": "squash" in self.methods,
            "allow_rebase_merge": "rebase" in self.methods,
        }

    @route("GET", REPO + "/pulls")
    def pulls(self, call, owner, repo):
        found = [each for each in self.requests.values() if f"{owner}:{each.branch}" == call.query["head"]]
        found = [each for each in found if call.query.get("state") == "all" or each.state == "open"]
        return self.page(call, [self._pull(each) for each in reversed(found)])

    @route("POST", REPO + "/pulls")
    def create(self, call, owner, repo):
        branch, base, title, body = (call.body[key] for key in ("head", "base", "title", "body"))
        self._check_text(title, body)
        if self.is_open(branch):
            raise invalid(f"A pull request already exists for {owner}:{branch}.")
        if not self._tips.keys() >= {branch, base} or not self._commits(base, self._tips[branch]):
            raise invalid(f"No commits between {base} and {branch}")
        return self._pull(self.add_request(branch, base, title, body, draft=call.body.get("draft", False)))

    @route("GET", PULL)
    def pull(self, call, pull_number, **_):
        request = self.numbered(pull_number)
        return self._pull(request) | {"mergeable_state": self._merge_state(request)}

    @route("PATCH", PULL)
    def update(self, call, pull_number, **_):
        request = self.numbered(pull_number)
        self._check_text(call.body.get("title", request.title), call.body.get("body", ""))
        if "base" in call.body:
            if request.state != "open":
                raise invalid("Cannot change the base branch of a closed pull request.")
            if call.body["base"] not in self._tips or not self._commits(call.body["base"], request.head):
                raise invalid("There are no new commits between the base branch and the head branch")
        vars(request).update(call.body)
        return self._pull(request)

    @route("PUT", PULL + "/merge")
    def merge_now(self, call, pull_number, **_):
        request, method = self.numbered(pull_number), call.body["merge_method"]
        if call.body["sha"] != request.head:
            raise Refusal(409, {"message": "Head branch was modified. Review and try the merge again."})
        if self._merge_state(request) == "blocked" or request.draft or method not in self.methods:
            raise Refusal(405, {"message": "Pull Request is not mergeable"})
        try:
            return {"sha": self.merge(request.number, method), "merged": True, "message": "Merged"}
        except Conflict:
            raise Refusal(405, {"message": "Pull Request is not mergeable"}) from None

    @route("POST", "/api/graphql")
    def graphql(self, call):
        if "viewer" in call.body["query"]:  # for `gh auth status`
            return {"data": {"viewer": {"login": "operator"}}}
        asked = call.body["variables"]["input"]
        request, method = self.numbered(asked["pullRequestId"][3:]), asked["mergeMethod"].lower()
        problems = {
            "Head branch was modified": asked["expectedHeadOid"] != request.head,
            "Pull request is a draft": request.draft,
            f"Merge method {method} is not allowed on this repository": method not in self.methods,
            f"Pull request is in {self._merge_state(request)} status": self._merge_state(request)
            != "blocked",
        }
        if errors := [{"type": "UNPROCESSABLE", "message": text} for text in problems if problems[text]]:
            return {"data": {"enablePullRequestAutoMerge": None}, "errors": errors[:1]}
        request.auto_merge = method
        return {"data": {"enablePullRequestAutoMerge": {"clientMutationId": None}}}

    @route("GET", PULL + "/reviews")
    def reviews(self, call, pull_number, **_):
        found = self._comments(pull_number, lambda each: "review" in each)
        return self.page(call, [shown | {"state": each["review"]} for each, shown in found])

    @route("GET", PULL + "/comments")
    def line_comments(self, call, pull_number, **_):
        found = self._comments(pull_number, lambda each: each["path"])
        return self.page(
            call,
            [
                shown | {"path": each["path"], "line": each["line"], "pull_request_review_id": each.get("of")}
                for each, shown in found
            ],
        )

    @route("GET", REPO + "/issues/{issue_number}/comments")
    def comments(self, call, issue_number, **_):
        found = self._comments(issue_number, lambda each: not each["path"] and "review" not in each)
        return self.page(call, [shown for _, shown in found])

    @route("GET", REPO + "/commits/{ref}/check-runs")
    def check_runs(self, call, ref, **_):
        passed = {"id": 1, "name": "style", "conclusion": "success"}
        runs = [
            {
                **run,
                "html_url": f"https://{self.host}/{self.path}/runs/{run['id']}",
                "output": {"title": None, "summary": None, "text": None},
                "app": {"slug": "github-actions"},
            }
            for run in [passed] * self.checks_begun
            + [
                {"id": each["id"], "name": each["name"], "conclusion": "failure"}
                for each in self.failed_checks(ref)
                if not each.get("external")
            ]
        ]
        return {"total_count": len(runs), "check_runs": self.page(call, runs)}

    @route("GET", REPO + "/commits/{ref}/status")
    def statuses(self, call, ref, **_):
        failed = [
            {
                "id": e["id"],
                "state": "failure",
                "context": e["name"],
                "description": e["log"],
                "target_url": None,
            }
            for e in self.failed_checks(ref)
            if e.get("external")
        ]
        return {"statuses": self.page(call, failed)}

    @route("GET", REPO + "/actions/jobs/{job_id}/logs")
    def job_log(self, call, job_id, **_):
        raise Refusal(302, "", {"Location": f"https://{self.host}/stored-logs/{job_id}"})

    @route("GET", "/stored-logs/{job_id}")
    def stored_log(self, call, job_id):
        [log] = [each["log"] for each in self.checks if each["id"] == int(job_id)]
        lines = [*log.splitlines(), "##[error]Process completed with exit code 1.", "Post job cleanup."]
        return "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in lines)
