"""A status of bounded size, for an agent's context: itself first, then those whose work overlaps its own."""

import attrs

from interlock.wording import clip
from interlock_agents.status.report import AgentWork, Status

MOST_AGENTS = 10
MOST_ITEMS = 10  # overlaps, declared intents, and the caller's own files
MOST_PARTS = 3  # each other agent's files, and the entries of any shorter list


def _shorter(agent: AgentWork, shared: set[str], most: int) -> AgentWork:
    ranked = sorted(agent.files, key=lambda file: (not file.unadmitted, file.path not in shared))
    files = (
        attrs.evolve(file, symbols=file.symbols[:MOST_PARTS], unadmitted=clip(file.unadmitted, 120))
        for file in ranked[:most]
    )
    return attrs.evolve(
        agent,
        task=clip(agent.task.partition("\n")[0], 100),
        scope=agent.scope[:MOST_PARTS],
        holds=agent.holds[:MOST_ITEMS],
        files=tuple(files),
        obstacle=clip(agent.obstacle, 500),
        questions={},
        content="",
    )


def abridge(status: Status, caller: str | None) -> Status:
    overlaps = sorted(status.overlaps, key=lambda overlap: (caller not in overlap.agents, overlap.urgency))
    overlaps = overlaps[:MOST_ITEMS]
    near = {name for overlap in overlaps if caller in overlap.agents for name in overlap.agents}
    near.update(name for agent in status.agents if agent.name == caller for name in agent.holds)
    ranked = sorted(
        status.agents, key=lambda a: (a.name != caller, a.name not in near, not a.files, a.unread)
    )
    shared = {overlap.path for overlap in overlaps}
    agents = [
        _shorter(a, shared, MOST_ITEMS if a.name == caller else MOST_PARTS) for a in ranked[:MOST_AGENTS]
    ]
    declared = [
        attrs.evolve(each, scope=each.scope[:MOST_PARTS], waits_for=each.waits_for[:MOST_PARTS])
        for each in sorted(status.declared, key=lambda each: not each.waits_for)[:MOST_ITEMS]
    ]
    counts = {
        "agents": len(ranked) - len(agents),
        "files": sum(len(agent.files) for agent in ranked) - sum(len(agent.files) for agent in agents),
        "overlaps": len(status.overlaps) + status.more_overlaps - len(overlaps),
        "flaky tests": len(status.flaky[MOST_PARTS:]),
        "declared intents": len(status.declared) - len(declared),
    }
    more = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    names = {agent.name for agent in agents}
    return Status(
        tuple(agents),
        tuple(attrs.evolve(overlap, symbols=overlap.symbols[:MOST_PARTS]) for overlap in overlaps),
        tuple(group[:MOST_AGENTS] for group in status.order if names.intersection(group)),
        tuple(declared),
        status.hooks,
        status.next[:MOST_AGENTS],
        status.upstream,
        status.no_test_command,
        more and f"Not listed: {more}. `interlock status --json` has everything.",
        watching=status.watching,
        by_request=status.by_request,
        red_targets=status.red_targets,
        flaky=status.flaky[:MOST_PARTS],
    )


def named_in_brief(status: Status, caller: str | None) -> set[str]:
    brief = abridge(status, caller)
    return {agent.name for agent in brief.agents}.union(*(overlap.agents for overlap in brief.overlaps))
