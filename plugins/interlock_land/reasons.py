"""The reasons for which work needs approval."""

from collections.abc import Sequence
from enum import StrEnum

import attrs


class Reason(StrEnum):
    SETTINGS = "settings"  # it changes .interlock.toml, or a host's hook settings
    SECRET = "secret"  # it adds a credential, or a file that usually holds them
    UNDOES = "undoes"  # it takes out work that it never had, or brings back commits that the target dropped
    WEAKER_TESTS = "weaker-tests"  # it changes tests, and the target's version of them fails on it
    UNTESTED_MERGE = "untested-merge"  # it needs a trial merge that the tests do not vouch for
    COMMIT_HOOK = "commit-hook"  # the repository's pre-commit hook refuses its uncommitted changes
    REVIEW = "review"  # the settings ask for a review of all work


@attrs.frozen
class Question:
    """One reason, as it applies to one worker."""

    reason: Reason
    paths: tuple[str, ...]
    why: str  # a clause that names the files, such as "it changes .interlock.toml"
    details: str = ""  # such as failing output; never stored, as it may hold anything
    hint: str = ""  # how the agent can mend it without a person


def mend_or_wait(questions: Sequence[Question]) -> str:
    """For the agent. It is not told of a review, as there is nothing that it could mend."""
    lines = [f"  {each.why}. {each.hint}" for each in questions if each.reason is not Reason.REVIEW]
    last = "Mend that if it is not meant. If it is, say why in your reply."
    return "\n".join(["Your work cannot land without a person's approval:", *lines, last]) if lines else ""
