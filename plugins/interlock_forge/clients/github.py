"""Pull requests on GitHub."""

import re
from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import Any

from interlock_forge.clients.api import Refused, reading_replies, settled
from interlock_forge.clients.requests import NO_CHECKS, NOT_GREEN, ApiForge, plain_text, plain_title
from interlock_forge.forge import Feedback, ForgeError, Proposal, PullRequest, State

_BODY = 65_536  # characters
_METHODS = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}
_MEMBERS = ("OWNER", "MEMBER", "COLLABORATOR")
_PASSED = ("success", "neutral", "skipped")
_AUTO_MERGE = """mutation($input: EnablePullRequestAutoMergeInput!) {
  enablePullRequestAutoMerge(input: $input) { clientMutationId }
}"""
_LOG_TIME = re.compile(r"^\ufeff?\d{4}-\S+Z ", re.MULTILINE)


def _request(pull: Any) -> PullRequest:
    head, base = pull["head"], pull["base"]
    return PullRequest(
        pull["number"],
        pull["html_url"],
        State.MERGED if pull["merged_at"] else State(pull["state"]),
        head["sha"],
        Proposal(head["ref"], base["ref"], pull["title"], pull["body"] or "", bool(pull.get("draft"))),
        auto_merge=bool(pull.get("auto_merge")),
    )


class GitHub(ApiForge):
    name = "GitHub"

    @cached_property
    def _repository(self) -> Any:
        return self.api.call("GET", f"repos/{self.path}")

    @property
    def _root(self) -> str:
        """By its present name: a remote's URL keeps working after a repository has moved."""
        return f"repos/{self._repository['full_name']}"

    def _from_branch(self, branch: str) -> Iterator[PullRequest]:
        query = {"head": f"{self._repository['owner']['login']}:{branch}", "state": "all"}
        for pull in self.api.pages(f"{self._root}/pulls", query):
            source = pull["head"]["repo"]  # null once a fork is deleted
            if pull["head"]["ref"] == branch and source and source["id"] == self._repository["id"]:
                yield _request(pull)

    def _fields(self, proposal: Proposal, *, draft: bool) -> dict[str, str]:
        return {
            "base": proposal.base,
            "title": plain_title(proposal.title),
            "body": plain_text(proposal.body, _BODY),
        }

    def _create(self, proposal: Proposal, fields: Mapping[str, Any]) -> PullRequest:
        fields = {**fields, "head": proposal.branch, "draft": proposal.draft}
        return _request(self.api.call("POST", f"{self._root}/pulls", fields))

    def _change(self, number: int, fields: Mapping[str, Any]) -> PullRequest:
        return _request(self.api.call("PATCH", f"{self._root}/pulls/{number}", fields))

    @reading_replies()
    def merge_when_green(self, request: PullRequest, head: str, method: str | None) -> str | None:
        path = f"{self._root}/pulls/{request.number}"
        method = method or next(
            (name for name, key in _METHODS.items() if self._repository.get(key)), "merge"
        )
        pull = settled(lambda: self.api.call("GET", path), lambda pull: pull["head"]["sha"] == head)
        asked = {"pullRequestId": pull["node_id"], "expectedHeadOid": head, "mergeMethod": method.upper()}
        try:
            self.api.call("POST", "graphql", {"query": _AUTO_MERGE, "variables": {"input": asked}})
        except Refused as error:  # as it is when no rule of the branch is left to wait for
            state = settled(lambda: self.api.call("GET", path)["mergeable_state"], lambda it: it != "unknown")
            if state not in ("clean", "has_hooks", "unstable"):
                hint = "Allow auto-merge in the repository's settings, or merge it by hand."
                message = f"#{request.number} is not set to merge: {error.message}"
                raise ForgeError(message, hint=hint) from error
            if why := NOT_GREEN if state == "unstable" else self._why_not_green(head):
                return why
            self.api.call("PUT", f"{path}/merge", {"sha": head, "merge_method": method})
        return None

    def _why_not_green(self, head: str) -> str | None:
        """GitHub calls a request clean in the seconds after a push, before any check has begun."""
        commit = f"{self._root}/commits/{head}"
        results = [run["conclusion"] for run in self.api.pages(f"{commit}/check-runs", key="check_runs")]
        results += [each["state"] for each in self.api.pages(f"{commit}/status", key="statuses")]
        if not results:
            return NO_CHECKS if self.has_ci else None
        return None if all(each in _PASSED for each in results) else NOT_GREEN

    def _comments(self, request: PullRequest, heard: Container[str]) -> Iterator[Feedback]:
        number = request.number
        reviews = list(self.api.pages(f"{self._root}/pulls/{number}/reviews"))
        unsent = {review["id"] for review in reviews if review["state"] == "PENDING"}
        on_lines = self.api.pages(f"{self._root}/pulls/{number}/comments")
        for kind, comments in {
            "review": (each for each in reviews if each["state"] not in ("PENDING", "DISMISSED")),
            "line": (each for each in on_lines if each["pull_request_review_id"] not in unsent),
            "comment": self.api.pages(f"{self._root}/issues/{number}/comments"),
        }.items():
            for each in comments:
                unexplained = "Changes are requested." if each.get("state") == "CHANGES_REQUESTED" else ""
                if (text := each.get("body") or unexplained) and (key := f"{kind}-{each['id']}") not in heard:
                    yield Feedback(
                        key,
                        "comment",
                        each["user"]["login"] if each["user"] else "ghost",  # as GitHub calls a deleted user
                        text,
                        each.get("path", ""),
                        each.get("line") or each.get("original_line"),
                        each["html_url"],
                        outsider=not self._is_of_project(each),
                    )

    def _is_of_project(self, comment: Any) -> bool:
        is_app = comment["user"] and comment["user"]["type"] == "Bot"  # which an owner had to install
        return bool(self._repository["private"] or is_app or comment.get("author_association") in _MEMBERS)

    def _checks(self, request: PullRequest, heard: Container[str]) -> Iterator[Feedback]:
        commit = f"{self._root}/commits/{request.head}"
        for run in self.api.pages(f"{commit}/check-runs", key="check_runs"):
            if run["conclusion"] in ("failure", "timed_out") and (key := f"run-{run['id']}") not in heard:
                parts = [*(run["output"][part] for part in ("title", "summary", "text")), self._log(run)]
                text = "\n".join(filter(None, parts))
                yield Feedback(key, "check", run["name"], text, url=run["html_url"] or "")
        for status in self.api.pages(f"{commit}/status", key="statuses"):
            if status["state"] in ("failure", "error") and (key := f"status-{status['id']}") not in heard:
                text, url = status["description"] or "", status["target_url"] or ""
                yield Feedback(key, "check", status["context"], text, url=url)

    def _log(self, run: Any) -> str:
        """The log of a job of GitHub Actions, up to its last error. The job's clean-up follows that."""
        if not run["app"] or run["app"].get("slug") != "github-actions":
            return ""
        log = _LOG_TIME.sub("", self.api.log(f"{self._root}/actions/jobs/{run['id']}/logs"))
        before, mark, rest = log.rpartition("##[error]")
        return before + rest.partition("\n")[0] if mark else log
