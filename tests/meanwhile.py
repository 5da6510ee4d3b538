"""What a person or an agent does while the tests run. A test command cannot reach their checkouts."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from threading import Thread


@contextmanager
def meanwhile(action):
    """A test command that, the first time, waits while the shell line `action` runs outside it."""
    with tempfile.TemporaryDirectory() as folder:
        started, done, statuses = f"{folder}/started", f"{folder}/done", []
        os.mkfifo(started)
        os.mkfifo(done)

        def act():
            open(started).close()
            os.unlink(started)
            statuses.append(subprocess.run(action, shell=True).returncode)
            open(done, "w").close()

        Thread(target=act, daemon=True).start()
        yield f"if test -p {started}; then : > {started}; : < {done}; fi"
        assert statuses == [0]
