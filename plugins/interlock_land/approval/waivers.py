"""An agent cannot wave its own work through."""

from collections.abc import Sequence

from interlock import Plane
from interlock.errors import NotAllowed
from interlock.settings import Settings
from interlock_work.agents import current_agent

FOR_A_PERSON = "Mend the work so that it lands without that, or ask your user to run the command."
NOT_AS_THE_USER = "It speaks as the user. To tell another agent something, send it a signal."
ASK_TO_UNDO = "Say why the work should go, and ask your user to run the command."


def waiving_flag(settings: Settings, *, test: str | None, no_test: bool, allow: Sequence[str]) -> str | None:
    """The first of these flags of `land` that asks less than the settings do."""
    given = {
        "--allow": allow,
        "--no-test": no_test and settings.test is not False,
        "--test": test and settings.test and test.strip() != settings.test.strip(),
    }
    return next((flag for flag, waives in given.items() if waives), None)


def require_person(plane: Plane, what: str, hint: str = FOR_A_PERSON) -> None:
    if plane.ask is None and (agent := current_agent(plane)):
        message = f"`{what}` is for a person, and this is the worktree of {agent.name} with no terminal"
        raise NotAllowed(message, hint=hint)
