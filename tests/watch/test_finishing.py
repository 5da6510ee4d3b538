"""What `status`, the hook and MCP say of ready work, and of work that cannot land."""

import asyncio

import attrs
import pytest
from mcp import Client

from interlock_agents.events import Moment
from interlock_agents.status.view import render
from interlock_land.results.flaky import note_flaky
from tests.edits.crew import Hand
from tests.mcp.clients import server_on
from tests.support import commit, write
from tests.watch.watching import scene

__all__ = ["scene"]


def agent(plane, name):
    return next(each for each in plane.status().agents if each.name == name)


def stop(hand):
    return hand.event(Moment.STOP).context


def test_ready_shows_even_mid_turn_and_only_for_the_marked_content(scene, plane):
    ann = Hand.start(plane, "ann")
    ann.write({"ann.txt": "1"})
    scene.ready(ann)
    status = plane.status()
    assert (status.agents[0].activity, status.next) == ("ready", ("ann",))
    assert b"No `run` or `watch` is there" in render(status) and b"Next:" in render(status)
    assert b"Next:" not in render(attrs.evolve(status, watching=True))
    write(ann.root, {"ann.txt": "2"})
    assert (agent(plane, "ann").activity, plane.status().next) == ("working", ())


def test_the_hook_withdraws_the_mark_at_an_edit_but_not_at_a_commit(scene, plane):
    ann = scene.agent("ann", ready=True)
    ann.shell({}, "add", "-A")
    assert not ann.shell({}, "commit", "-qm", "Add a file")
    assert agent(plane, "ann").activity == "ready"
    assert "no longer ready" in ann.write({"ann.txt": "2"}).context
    assert not ann.write({"ann.txt": "fine"}).context
    assert agent(plane, "ann").activity == "working"


def test_status_names_flaky_tests_and_a_red_target_until_it_moves(scene, plane):
    with plane.write() as tx:
        note_flaky(tx, ["test_clock"])
    tip = commit(scene.repo, {"base.txt": "BAD"})
    scene.agent("ann"), scene.agent("bob")
    plane.test(all_=True)
    status = plane.status()
    assert ([each.tip for each in status.red_targets], status.flaky[0].name) == ([tip], "test_clock")
    assert render(status).count(b"fail on main itself") == 1 and b"test_clock (1 time)" in render(status)
    commit(scene.repo, {"base.txt": "fine"})
    assert not plane.status().red_targets


@pytest.mark.parametrize("partner", ["edits", "undoes", "lands"])
def test_a_failure_with_a_partner_stands_until_that_work_changes(scene, plane, partner):
    ann, bob = scene.agent("ann", "LEFT"), scene.agent("bob", "RIGHT")
    plane.test(["ann", "bob"])
    assert not agent(plane, "bob").can_land
    if partner == "lands":
        plane.land(["ann"])
    else:
        ann.write({"ann.txt": "fine" if partner == "edits" else None})
    assert agent(plane, "bob").can_land == (partner != "lands")
    assert ("cannot land" in stop(bob)) == (partner == "lands")


@pytest.mark.one_store  # a server store keeps no raw output
def test_a_failure_is_recalled_once_at_the_end_of_a_turn(scene, plane):
    ann = scene.agent("ann", "BAD")
    plane.test(["ann"])
    assert "ann.txt:BAD" in ann.news()
    assert "ann.txt:BAD" in stop(ann) and agent(plane, "ann").activity == "working"
    assert not stop(ann) and agent(plane, "ann").activity == "idle"
    ann.write({"ann.txt": "BAD still"})
    plane.test(["ann"])
    assert "BAD still" in stop(ann) and not ann.news()
    ann.write({"ann.txt": "BAD again"})
    plane.test(["ann"])
    write(ann.root, {"ann.txt": "mended"})
    assert not stop(ann)


def test_an_unresolved_conflict_is_recalled_once(scene, plane):
    scene.agent("ann", files={"README.md": "# Ann\n"})
    bob = Hand.start(plane, "bob")
    assert "does not merge" in bob.shell({"README.md": "# Bob\n"})
    assert "interlock sync --with ann" in stop(bob)
    bob.write({"other.txt": "1"})
    assert not stop(bob)


@pytest.mark.parametrize(
    ("command", "denied"),
    [
        ("interlock watch --once --allow secret", True),
        ("nohup interlock watch --te=true &", True),
        ("interlock test --test true", True),
        ("interlock test && interlock ready", False),
    ],
)
def test_the_hook_denies_a_waiver(scene, command, denied):
    assert bool(scene.agent("ann").event(Moment.BEFORE_SHELL, command=command).denial) == denied


def test_a_session_starts_with_word_of_test_and_ready(scene):
    note = scene.agent("ann").event(Moment.SESSION_START).context
    assert "`interlock test`" in note and "`interlock ready`" in note


@pytest.mark.one_store  # a server store keeps no raw output
def test_over_mcp(scene, plane):
    ann = scene.agent("ann", "BAD")

    async def call(tool, **policy):
        async with Client(server_on(plane.at(ann.root), **policy)) as client:
            tools, result = (await client.list_tools()).tools, await client.call_tool(tool, {})
            return {each.name for each in tools}, "\n".join(each.text for each in result.content)

    plane.test(["ann"])
    tools, text = asyncio.run(call("ready", agent_only=True))
    assert tools & {"ready", "test", "watch"} == {"ready"} and "ann.txt:BAD" in text
    assert agent(plane, "ann").activity == "ready"
    assert "--allow-commands" in asyncio.run(call("test"))[1]
    tools, text = asyncio.run(call("test", allow_commands=True))
    assert "watch" not in tools and "failed with status 1" in text
