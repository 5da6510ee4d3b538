"""The process of one run. It reads a `Request` as one line, and prints an `Answer`.

It stops when its input closes, which is how the watch cancels it, and what happens if the watch is killed.
"""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

from interlock import Plane, load
from interlock.codec import canonical, parse_json
from interlock.errors import as_interlock_error
from interlock_git.process import GitError
from interlock_git.repo import repo_of
from interlock_land.mode import Mode
from interlock_land.waiting import land_in_turn
from interlock_land.watch.runs import STOP_SECONDS, Answer, Request

_NICENESS = 10


class _Cancellation:
    """Waits for the first long step, since until then git may be moving an agent's branch or the target."""

    def __init__(self) -> None:
        self._asked, self._may_stop = threading.Event(), threading.Event()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` has it ignored
        threading.Thread(target=self._follow_input, daemon=True).start()

    def _follow_input(self) -> None:
        while os.read(0, 1024):
            pass
        self._asked.set()
        if self._may_stop.wait(STOP_SECONDS / 2):
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        time.sleep(STOP_SECONDS / 2)  # for `teardown`
        os._exit(1)

    def before_long_step(self, _: str) -> None:
        if self._asked.is_set() and not self._may_stop.is_set():
            raise KeyboardInterrupt
        self._may_stop.set()


def _run(plane: Plane, request: Request) -> Answer:
    repo, options = repo_of(plane), request.options
    if request.sending:
        answer: Answer = plane.host.hook.interlock_follow_requests(
            plane=plane, options=options, how=request.sending
        )
        return answer
    if options.how.mode is Mode.TEST:
        batches = options.batches(plane, repo, options.sources(plane, repo, request.names))
        return Answer([landing for batch in batches for landing in batch.land()])
    landings = land_in_turn(plane, repo, request.names, options)
    with suppress(GitError):  # the landing stands
        repo.auto_gc()
    return Answer(landings)


def main() -> None:
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        return
    request = load(parse_json(line, "the request"), Request)
    if request.low_priority:
        os.nice(_NICENESS)
    try:
        with request.open_plane() as plane:
            answer = _run(plane.reporting(_Cancellation().before_long_step), request)
    except Exception as error:
        answer = Answer(error=as_interlock_error(error).explained)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with open(1, "wb") as output:
        output.write(canonical(answer))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        main()
