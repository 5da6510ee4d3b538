"""Kingfisher's offline scanner, in a process of its own that ends when idle.

Its rules would add half again to a server's memory, and it never gives that back.
"""

import atexit
import json
import os
import select
import subprocess
import sys
import threading
from contextlib import suppress

IDLE_SECONDS = 30

Found = list[tuple[int, int, bool]]  # start, end, and False if it is only the other half of a credential


class _Scanner:
    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)
        atexit.register(self.stop)

    def forget(self) -> None:
        self.turn = threading.Lock()
        self.child: subprocess.Popen[bytes] | None = None

    def stop(self) -> str:
        """Returns the last thing that the process had to say."""
        child, self.child = self.child, None
        if child is None:
            return ""
        child.kill()
        return child.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]

    def _ask(self, raw: bytes) -> bytes:
        pipe = subprocess.PIPE
        command = [sys.executable, "-P", __file__]
        self.child = child = self.child or subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        assert child.stdin and child.stdout
        with suppress(BrokenPipeError):
            child.stdin.write(b"%d\n%b" % (len(raw), raw))
            child.stdin.flush()
        return child.stdout.readline()

    def scan(self, raw: bytes) -> Found:
        from interlock.errors import PluginError

        with self.turn:
            for _ in range(2):  # it may have ended since the last time
                answer = b""
                try:
                    answer = self._ask(raw)
                finally:  # after an interruption too, or the next text would get this one's answer
                    complaint = "" if answer.endswith(b"\n") else self.stop()
                if self.child:
                    return [(start, end, visible) for start, end, visible in json.loads(answer)]
        hint = "Try again, or reinstall Interlock. The text was not stored."
        raise PluginError(f"the search for secrets failed: {complaint or 'its process ended'}", hint=hint)


def _serve() -> None:
    from kingfisher_sdk import Scanner

    scanner, asked = Scanner(), sys.stdin.buffer
    while select.select([asked], [], [], IDLE_SECONDS)[0] and (size := asked.readline()):
        # It would take text with NULs for UTF-16, and then count its offsets in that.
        findings = scanner.scan(asked.read(int(size)).replace(b"\0", b" "))
        found = [(f.location["start_offset"], f.location["end_offset"], f.visible) for f in findings]
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    _serve()
else:
    scan = _Scanner().scan
