"""Starts a test command and records what the run cost. It is also the pytest plugin that makes a run flake.

    python run_meter.py FOLDER [NAME=VALUE...] PROGRAM [ARGUMENT...]

It uses the standard library alone, as the project under test has an environment of its own.
"""

import itertools
import json
import os
import signal
import sys
import threading
import time

FLAKE_PERIOD = 50
FLAKE_MESSAGE = "the benchmark made this run flake"


def _take_number(folder: str) -> int:
    for number in itertools.count(len(os.listdir(folder))):
        try:
            os.close(os.open(f"{folder}/{number}", os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            continue
        break
    return number


def _flakes(folder: str) -> bool:
    """Whether this is every 50th of the runs that pass, counted from the one in the file `first-flake`."""
    with open(f"{folder}/first-flake") as file:
        first = json.load(file)
    return first is not None and _take_number(f"{folder}/passes") % FLAKE_PERIOD == first


class _Flake:
    """Fails the last test of a run. A run that fails anyway is left alone, so no flake goes unseen."""

    def __init__(self, session) -> None:
        self._session = session

    def pytest_runtest_makereport(self, item, call):
        report = (yield).get_result()
        is_verdict = report.when == "call" or (report.when == "setup" and report.skipped)
        is_last = is_verdict and item is self._session.items[-1]
        if is_last and not (report.failed or self._session.testsfailed):
            folder, number = os.path.split(os.environ["METERED_RUN"])
            if _flakes(folder):
                report.outcome, report.longrepr = "failed", f"E   AssertionError: {FLAKE_MESSAGE}"
                _note(f"{folder}/runs/{number}", flaked=True)


def pytest_sessionstart(session) -> None:
    import pytest

    pytest.hookimpl(hookwrapper=True)(_Flake.pytest_runtest_makereport)
    session.config.pluginmanager.register(_Flake(session))


def _note(record: str, **facts: object) -> None:
    with open(record, "a") as file:
        file.write(json.dumps(facts) + "\n")


def main() -> None:
    folder, *words = sys.argv[1:]
    number, started = _take_number(f"{folder}/runs"), time.time()
    _note(record := f"{folder}/runs/{number}", started=started, words=words)
    env = dict(os.environ, METERED_RUN=f"{folder}/{number}", PYTEST_PLUGINS="run_meter")
    while "=" in words[0]:
        env.update([words.pop(0).split("=", 1)])
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), folder]))
    child = os.posix_spawnp(words[0], words, env, setsigdef=[signal.SIGPIPE])

    def show_life() -> None:
        """A run that is killed cannot say when it ended, so the record's modification time does."""
        while True:
            time.sleep(0.1)
            os.utime(record)

    threading.Thread(target=show_life, daemon=True).start()
    _, status, used = os.wait4(child, 0)
    _note(record, code=(code := os.waitstatus_to_exitcode(status)), cpu=used.ru_utime + used.ru_stime)
    sys.exit(code)


if __name__ == "__main__":
    main()
