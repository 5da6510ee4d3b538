"""The few routes of GitLab's API that Interlock calls."""

import re

from tests.forge.mock import TOKEN, Conflict, MockForge, Refusal, route
from tests.support import write

PROJECT = "/api/v4/projects/{id}"
REQUEST = PROJECT + "/merge_requests/{merge_request_iid}"
DRAFT = re.compile(r"(?i)\s*(\[draft\]|\(draft\)|draft:)")


class MockGitLab(MockForge):
    kind, program, host, path = "gitlab", "glab", "lab.example.test", "group/subgroup/project"
    prefix, head_ref = "", "refs/merge-requests/{}/head"
    may_merge = True

    def log_in(self):
        account = f"    token: {TOKEN}\n    api_protocol: http\n    api_host: {self.address}\n"
        settings = (
            f"check_update: false\ntelemetry: false\nhost: {self.host}\nhosts:\n  {self.host}:\n{account}"
        )
        write(self.folder / "glab", {"config.yml": settings})
        (self.folder / "glab/config.yml").chmod(0o600)
        self.environment["GITLAB_HOST"] = self.host

    def faults(self):
        expired = {"error": "invalid_token", "error_description": "Token is expired."}
        return {
            "login": (401, expired),
            "rate-limit": (429, "Retry later\n", {"Retry-After": 590}),
            "down": (502, "Bad Gateway"),
        }

    def _shown(self, request):
        return {
            "iid": request.number,
            "web_url": f"https://{self.host}/{self.path}/-/merge_requests/{request.number}",
            "state": "opened" if request.state == "open" else request.state,
            "sha": request.head,
            "source_branch": request.branch,
            "target_branch": request.base,
            "source_project_id": 2 if request.fork else 1,
            "title": request.title,
            "description": request.body or None,
            "draft": request.draft,
            "merge_when_pipeline_succeeds": bool(request.auto_merge),
            "detailed_merge_status": self._merge_status(request),
        }

    def _merge_status(self, request):
        if request.draft:
            return "draft_status"
        if self.required_checks and self.failed_checks(request.head):
            return "ci_must_pass"
        return "ci_still_running" if self.required_checks and request.head not in self._green else "mergeable"

    def _take(self, request, fields):
        """As GitLab does, run the quick action `/close`, and take its line out of the description."""
        request.base = fields.get("target_branch", request.base)
        request.title = fields.get("title", request.title)
        request.draft = bool(DRAFT.match(request.title))
        text = fields.get("description", request.body).replace("\r", "")
        request.body, closes = re.subn(r"(?im)^/close(?: .*)?$", "", text.rstrip())
        if closes:
            request.state = "closed"
        return self._shown(request)

    def _check_title(self, fields):
        if len(fields.get("title", "")) > 255:
            raise Refusal(400, {"message": {"title": ["is too long (maximum is 255 characters)"]}})

    @route("GET", "/api/v4/user")
    def user(self, call):
        """For `glab auth status`."""
        return {"id": 1, "username": "operator"}

    @route("GET", PROJECT)
    def project(self, call, id):
        if id != self.path:
            raise Refusal(404, {"message": "404 Project Not Found"})
        return {"id": 1, "visibility": "private" if self.private else "public"}

    @route("GET", PROJECT + "/merge_requests")
    def listed(self, call, id):
        found = [each for each in self.requests.values() if each.branch == call.query["source_branch"]]
        return self.page(call, [self._shown(each) for each in reversed(found)])

    @route("POST", PROJECT + "/merge_requests")
    def create(self, call, id):
        branch = call.body["source_branch"]
        self._check_title(call.body)
        if self.is_open(branch):
            raise Refusal(
                409, {"message": ["Another open merge request already exists for this source branch"]}
            )
        if not self._tips.keys() >= {branch, call.body["target_branch"]}:
            raise Refusal(400, {"message": {"source_branch": ["does not exist"]}})
        return self._take(self.add_request(branch), call.body)

    @route("GET", REQUEST)
    def one(self, call, id, merge_request_iid):
        request = self.numbered(merge_request_iid)
        status = "success" if self._merge_status(request) == "mergeable" else "running"
        pipeline = {
            "id": request.number,
            "sha": request.head,
            "ref": request.branch,
            "status": "failed" if self.failed_checks(request.head) else status,
            "yaml_errors": None,
            "web_url": f"https://{self.host}/{self.path}/-/pipelines/{request.number}",
        }
        return self._shown(request) | {"head_pipeline": pipeline if self.checks_begun else None}

    @route("PUT", REQUEST)
    def update(self, call, id, merge_request_iid):
        self._check_title(call.body)
        return self._take(self.numbered(merge_request_iid), call.body)

    @route("PUT", REQUEST + "/merge")
    def accept(self, call, id, merge_request_iid):
        request = self.numbered(merge_request_iid)
        status, waits = self._merge_status(request), call.body.get("merge_when_pipeline_succeeds")
        method = "squash" if call.body.get("squash") else self.methods[0]
        if not self.may_merge:
            raise Refusal(401, {"message": "401 Unauthorized"})
        if call.body["sha"] != request.head:
            raise Refusal(409, {"message": f"SHA does not match HEAD of source branch: {request.head}"})
        if status == "ci_still_running" and waits:
            request.auto_merge = method
        elif status != "mergeable":
            raise Refusal(405, {"message": "405 Method Not Allowed"})
        else:
            try:
                self.merge(request.number, method)
            except Conflict:
                raise Refusal(422, {"message": "Branch cannot be merged"}) from None
        return self._shown(request)

    @route("GET", PROJECT + "/merge_requests/{noteable_id}/notes")
    def notes(self, call, id, noteable_id):
        notes = [
            {"id": 1, "body": "added 1 commit", "author": {"id": 1, "username": "operator"}, "system": True}
        ]
        for each in self.numbered(noteable_id).comments:
            author = {"id": 2 if each["member"] else 3, "username": each["author"]}
            notes.append({"id": each["id"], "body": each["text"], "author": author, "system": False})
            if each["path"]:
                place = {"new_path": each["path"], "new_line": each["line"], "old_line": None}
                notes[-1] |= {"position": place, "resolved": each.get("resolved", False)}
        return self.page(call, notes if call.query.get("sort") == "asc" else notes[::-1])

    @route("GET", PROJECT + "/members/all/{user_id}")
    def member(self, call, id, user_id):
        if user_id == "3":
            raise Refusal(404, {"message": "404 Not found"})
        return {"id": int(user_id)}

    @route("GET", PROJECT + "/pipelines/{pipeline_id}/jobs")
    def jobs(self, call, id, pipeline_id):
        jobs = [
            {
                "id": each["id"],
                "name": each["name"],
                "allow_failure": each.get("allow_failure", False),
                "web_url": f"https://{self.host}/{self.path}/-/jobs/{each['id']}",
            }
            for each in self.failed_checks(self.numbered(pipeline_id).head)
            if not each.get("external")
        ]
        return self.page(call, jobs)

    @route("GET", PROJECT + "/jobs/{job_id}/trace")
    def trace(self, call, id, job_id):
        [log] = [each["log"] for each in self.checks if each["id"] == int(job_id)]
        return f"section_start:1:script\r\x1b[0K{log}\nsection_end:2:script\r\x1b[0KERROR: Job failed\n"
