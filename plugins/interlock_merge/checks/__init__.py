"""Conflicts that git cannot see: faults that two changes cause together and neither has alone."""

from interlock_merge.checks.conflict import Conflict
from interlock_merge.checks.footprints import footprint
from interlock_merge.checks.run import check_changes, check_file

__all__ = ["Conflict", "check_changes", "check_file", "footprint"]
