"""The `pr` operation."""

from collections.abc import Sequence
from typing import Annotated

from interlock import Param, Plane, operation
from interlock.errors import InvalidInput
from interlock_forge.choosing import Wishes
from interlock_forge.remotes import forge_of, remote_for_requests
from interlock_forge.report import FINISHED, Outcome, PrReport, Sent, report_of, view
from interlock_forge.requests import Requests, own_reviews, requests_lock
from interlock_land.finished import finished_agents
from interlock_land.land import INTO, JOBS, RETEST, TEST, TIMEOUT, person_approves
from interlock_land.mode import How, Mode
from interlock_land.reasons import Reason
from interlock_land.request import Options
from interlock_land.settings import Style
from interlock_land.sources import Source
from interlock_work.enrolment import enrol, is_main_checkout

NAMES = Param("As for `land`. Default: all that have an open request.", "NAME")
HISTORY = Param("squash pushes one commit for each. Also the method of --auto-merge.")
AUTO_MERGE = Param("Ask the forge to merge it once its checks pass.", trust="operator")


@operation(
    section="Everyday",
    text=True,
    view=view,
    refused=lambda r: bool(r.refused),
    runs_commands=True,
    operator=True,
)
def pr(
    plane: Plane,
    names: Annotated[Sequence[str], NAMES] = (),
    *,
    ready: Annotated[bool, Param("Only work that is marked ready. With no NAME, all of that.")] = False,
    batch: Annotated[bool, Param("Open one request for all.")] = False,
    draft: Annotated[bool, Param("Open it as a draft.")] = False,
    auto_merge: Annotated[bool, AUTO_MERGE] = False,
    message: Annotated[
        str | None, Param("The title and commit message. Default: the task.", "-m, --message")
    ] = None,
    history: Annotated[Style | None, HISTORY] = None,
    test: Annotated[str | None, TEST] = None,
    no_test: Annotated[
        bool, Param("Push it without tests. Only certain merges can.", trust="operator")
    ] = False,
    allow: Annotated[
        Sequence[Reason], Param("A reason for approval to waive. Repeatable.", trust="operator")
    ] = (),
    into: Annotated[str | None, INTO] = None,
    retest: Annotated[bool, RETEST] = False,
    jobs: Annotated[int | None, JOBS] = None,
    timeout: Annotated[int | None, TIMEOUT] = None,
) -> PrReport:
    """Test work on the remote's tip, push a branch for each, and open or update its pull request.

    Work that overlaps an open request is stacked on it, and rebuilt once that is merged or closed.
    """
    if draft and auto_merge:
        raise InvalidInput("a draft cannot merge by itself", hint="Leave out --draft or --auto-merge.")
    if message is not None and not message.strip():
        raise InvalidInput("the message is empty", hint="Give a message, or leave -m out.")
    if not (names or ready) and (batch or draft or auto_merge or message):
        raise InvalidInput("--batch, --draft, --auto-merge and -m are for named work", hint="Give a NAME.")
    remote = remote_for_requests(plane)
    how, flags = How(Mode.TEST, retest=retest), {"timeout": timeout, "jobs": jobs, "history": history}
    options = Options(how, test=test, no_test=no_test, allow=allow, into=into, flags=flags)
    wishes = Wishes(not names, ready, batch, draft, auto_merge, message, history)
    if ready and not names:
        agents, _ = finished_agents(plane, only_ready=True)
        names = [each.name for each in agents if into in (None, each.target)]
    forge, results, notes = forge_of(remote), list[Outcome](), list[str]()
    sources = [_enrolled(plane, each) for each in options.sources(plane, remote.repo, names)]
    named = {each.target: each.sources for each in options.batches(plane, remote.repo, sources)}
    with requests_lock(remote):
        targets = [
            each.target for each in own_reviews(remote) if wishes.refresh and into in (None, each.target)
        ]
        for target in dict.fromkeys([*named, *targets]):
            requests = Requests(remote, forge, target)
            results += _submit_and_ask(requests, named.get(target, ()), wishes, options)
            notes += requests.notes
    if forge is None and any(each.branch for each in results):
        notes.append(
            f"{remote.name} is on no forge that Interlock knows, so open each branch's request there by hand."
        )
    return report_of(results, forge.name if forge else None, notes)


def _enrolled(plane: Plane, source: Source) -> Source:
    """A linked worktree becomes an agent, so that it can carry on while its request is open."""
    if source.agent or source.worktree is None or is_main_checkout(source.worktree):
        return source
    agent = enrol(plane, source.worktree)
    return Source(agent.name, source.worktree, agent=agent)


def _submit_and_ask(
    requests: Requests, sources: Sequence[Source], wishes: Wishes, options: Options
) -> list[Outcome]:
    """Run again for as long as a person at the terminal approves something."""
    from interlock_forge.submit import submit  # here, as a server that lists the operations never calls it

    done: dict[tuple[str, str | None], Outcome] = {}
    while True:
        outcomes = submit(requests, sources, wishes, options)
        for each in outcomes:
            earlier = done.get(key := (each.name, each.branch if each.result in FINISHED else None))
            if not (earlier and each.result == Sent.UNCHANGED and not earlier.is_refused):
                done[key] = each
        if not [each for each in outcomes if person_approves(requests.plane, each)]:
            return list(done.values())
