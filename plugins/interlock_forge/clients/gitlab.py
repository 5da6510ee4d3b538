"""Merge requests on GitLab."""

import re
from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote

from interlock_forge.clients.api import Api, Refused, reading_replies, settled
from interlock_forge.clients.requests import NO_CHECKS, NOT_GREEN, ApiForge, plain_text, plain_title
from interlock_forge.forge import Feedback, ForgeError, NotLoggedIn, Proposal, PullRequest, State

_BODY = 250_000  # characters, which cannot exceed its limit of 1 MiB
_STATES = {"opened": State.OPEN, "locked": State.OPEN, "merged": State.MERGED, "closed": State.CLOSED}
_UNSETTLED = ("preparing", "unchecked", "checking", "approvals_syncing")
_DRAFT = re.compile(r"\A(?:(?:\[draft\]|\(draft\)|draft:)\s*)+", re.IGNORECASE)
# GitLab runs a line such as `/merge` as a command. Markdown shows `\/merge` as the same text.
_QUICK_ACTION = r"(?=\\*/\w+(?:\s|$))"
_LOG_SECTION = re.compile(r"section_(?:start|end):\d+:\S+\r")


def _request(data: Any) -> PullRequest:
    body = re.sub(rf"(?m)^\\{_QUICK_ACTION}", "", data["description"] or "")
    title = _DRAFT.sub("", data["title"])
    return PullRequest(
        data["iid"],
        data["web_url"],
        _STATES[data["state"]],
        data["sha"] or "",
        Proposal(data["source_branch"], data["target_branch"], title, body, data["draft"]),
        auto_merge=data["merge_when_pipeline_succeeds"],
    )


def _pipeline_of(data: Any, head: str) -> Any:
    """Just after a push, a request's is still the old commit's. One that runs on a merge has that commit."""
    pipeline = data.get("head_pipeline")
    return pipeline if pipeline and (pipeline["sha"] == head or pipeline["ref"].endswith("/merge")) else None


class GitLab(ApiForge):
    name = "GitLab"

    def __init__(self, api: Api, path: str, has_ci: bool) -> None:
        super().__init__(api, path, has_ci)
        self._members: dict[int, bool] = {}

    @cached_property
    def _project(self) -> Any:
        return self.api.call("GET", f"projects/{quote(self.path, safe='')}")

    @property
    def _root(self) -> str:
        """By its number: a remote's URL keeps working after a project has moved."""
        return f"projects/{self._project['id']:d}"

    def _from_branch(self, branch: str) -> Iterator[PullRequest]:
        for data in self.api.pages(f"{self._root}/merge_requests", {"source_branch": branch, "state": "all"}):
            if data["source_branch"] == branch and data["source_project_id"] == self._project["id"]:
                yield _request(data)

    def _fields(self, proposal: Proposal, *, draft: bool) -> dict[str, str]:
        title = plain_title(proposal.title)
        if _DRAFT.match(title):  # such a title would itself make a draft
            title = f'"{title}"'
        return {
            "target_branch": proposal.base,
            "title": f"Draft: {title}" if draft else title,
            "description": re.sub(rf"(?m)^{_QUICK_ACTION}", r"\\", plain_text(proposal.body, _BODY)),
        }

    def _create(self, proposal: Proposal, fields: Mapping[str, Any]) -> PullRequest:
        fields = {**fields, "source_branch": proposal.branch}
        return _request(self.api.call("POST", f"{self._root}/merge_requests", fields))

    def _change(self, number: int, fields: Mapping[str, Any]) -> PullRequest:
        return _request(self.api.call("PUT", f"{self._root}/merge_requests/{number}", fields))

    @reading_replies()
    def merge_when_green(self, request: PullRequest, head: str, method: str | None) -> str | None:
        """Only whether to squash can be chosen. Between merge and rebase, the project's settings decide."""
        path = f"{self._root}/merge_requests/{request.number}"
        data = settled(
            lambda: self.api.call("GET", path),
            lambda data: data["sha"] == head and data.get("detailed_merge_status") not in _UNSETTLED,
        )
        if data.get("detailed_merge_status", "mergeable") == "mergeable":  # it waits only for a running one
            pipeline = _pipeline_of(data, head)
            if not pipeline and self.has_ci:
                return NO_CHECKS
            if pipeline and pipeline["status"] in ("failed", "canceling", "canceled"):
                return NOT_GREEN
        # An older GitLab knows only the second name, and without it would merge at once.
        asked = {"sha": head, "auto_merge": True, "merge_when_pipeline_succeeds": True}
        try:
            self.api.call("PUT", f"{path}/merge", asked | ({"squash": method == "squash"} if method else {}))
        except NotLoggedIn as error:  # GitLab's answer to whoever may not merge; the login has just worked
            hint = "Ask somebody who may merge into that branch."
            raise ForgeError(f"this account may not merge !{request.number}", hint=hint) from error
        except Refused as error:
            hint = f"Its merge status is {data.get('detailed_merge_status')!r}. See {request.url}."
            raise ForgeError(f"!{request.number} is not set to merge: {error.message}", hint=hint) from error
        return None

    def _comments(self, request: PullRequest, heard: Container[str]) -> Iterator[Feedback]:
        for note in self.api.pages(f"{self._root}/merge_requests/{request.number}/notes", {"sort": "asc"}):
            if not (note["system"] or note.get("resolved") or (key := f"note-{note['id']}") in heard):
                place = note.get("position") or {}
                yield Feedback(
                    key,
                    "comment",
                    note["author"]["username"],
                    note["body"],
                    place.get("new_path") or "",
                    place.get("new_line") or place.get("old_line"),
                    f"{request.url}#note_{note['id']}",
                    outsider=not self._is_of_project(note["author"]["id"]),
                )

    def _is_of_project(self, user: int) -> bool:
        if self._project.get("visibility") == "private":
            return True
        if user not in self._members:
            try:
                self._members[user] = bool(self.api.call("GET", f"{self._root}/members/all/{user:d}"))
            except Refused:
                self._members[user] = False
        return self._members[user]

    def _checks(self, request: PullRequest, heard: Container[str]) -> Iterator[Feedback]:
        data = self.api.call("GET", f"{self._root}/merge_requests/{request.number}")
        if not (pipeline := _pipeline_of(data, request.head)):
            return
        jobs = self.api.pages(f"{self._root}/pipelines/{pipeline['id']:d}/jobs", {"scope[]": "failed"})
        failed = [job for job in jobs if not job["allow_failure"]]
        for job in failed:
            if (key := f"job-{job['id']}") not in heard:
                log = _LOG_SECTION.sub("", self.api.log(f"{self._root}/jobs/{job['id']:d}/trace"))
                yield Feedback(key, "check", job["name"], log, url=job["web_url"])
        if (
            pipeline["status"] == "failed"
            and not failed
            and (key := f"pipeline-{pipeline['id']}") not in heard
        ):
            yield Feedback(
                key, "check", "pipeline", pipeline.get("yaml_errors") or "", url=pipeline["web_url"]
            )
