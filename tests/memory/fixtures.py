"""Fixtures that the tests of memory and of MCP share."""

import pytest

from interlock import hookimpl


@pytest.fixture(scope="session")
def compiled_rules(request):
    """Compiling the rules for secrets takes seconds, and each test has a home of its own to cache them in."""
    from kingfisher_sdk import Rules

    folder = request.config.cache.mkdir("secret-rules") / "cache"
    Rules(cache_dir=folder)
    return folder


@pytest.fixture(autouse=True)
def shared_rule_cache(compiled_rules, monkeypatch):
    monkeypatch.setenv("KF_RULE_CACHE_DIR", str(compiled_rules))
    monkeypatch.delenv("TUR_AGENT_ID", raising=False)


def work_as(plane, name):
    """Make `name` the agent of the plane's worktree."""

    class Agent:
        @hookimpl(tryfirst=True)
        def interlock_current_intent(self):
            return name

    plane.host.register(f"as-{name}", Agent())
