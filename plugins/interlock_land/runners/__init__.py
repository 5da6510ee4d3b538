"""Test runners: what their output says, and how to make them run only some tests."""

from interlock_land.runners.catalogue import TestRunner, known_runners
from interlock_land.runners.failures import Failure, Recording
from interlock_land.runners.narrowing import only_failing, only_running
from interlock_land.runners.output import found_no_tests, missing_dependency, plain_output, ran_nothing

__all__ = [
    "Failure",
    "Recording",
    "TestRunner",
    "found_no_tests",
    "known_runners",
    "missing_dependency",
    "only_failing",
    "only_running",
    "plain_output",
    "ran_nothing",
]
