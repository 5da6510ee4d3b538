"""Conformance suites for pytest: subclass the one for your kind of backend and supply its fixtures."""

import pytest

_KINDS = ("extractors", "resolvers", "sandboxes", "stores", "transports")
pytest.register_assert_rewrite(*(f"interlock.testing.{kind}" for kind in _KINDS))

from interlock.testing.extractors import ExtractorSuite, Sample  # noqa: E402
from interlock.testing.resolvers import ResolverSuite  # noqa: E402
from interlock.testing.sandboxes import SandboxSuite  # noqa: E402
from interlock.testing.stores import StoreSuite  # noqa: E402
from interlock.testing.transports import Reply, TransportSuite  # noqa: E402

__all__ = [
    "ExtractorSuite",
    "Reply",
    "ResolverSuite",
    "Sample",
    "SandboxSuite",
    "StoreSuite",
    "TransportSuite",
]
