"""The backends to test on this system."""

import os
import sys

import pytest

from interlock_bwrap.bubblewrap import Bubblewrap
from interlock_seatbelt.profile import Seatbelt

_problem = Bubblewrap(minimal=False).problem()
_excused = bool(_problem) and not (os.environ.get("CI") and sys.platform == "linux")
needs_bubblewrap = pytest.mark.skipif(_excused, reason=str(_problem))
needs_seatbelt = pytest.mark.skipif(bool(Seatbelt().problem()), reason=str(Seatbelt().problem()))

BUBBLEWRAP = [pytest.param(name, marks=needs_bubblewrap) for name in ("bwrap", "bwrap-minimal")]
ISOLATING = [*BUBBLEWRAP, pytest.param("sandbox-exec", marks=needs_seatbelt)]
EVERY = ["tree", *ISOLATING]
