"""Runs one command line, and turns every failure into a message and a status."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from interlock.errors import InterlockError, as_interlock_error
from interlock.launch import plugin_flags
from interlock.settings import Assembly, assemble
from interlock_cli.calling import call
from interlock_cli.output import report
from interlock_cli.plain import read_plainly

INTERRUPTED = 130


def main(argv: Sequence[str], assembly: Assembly | None = None) -> int:
    try:
        assembly = assembly or assemble(Path.cwd(), plugin_flags(argv))
        if plain := read_plainly(assembly.host, argv):
            return call(*plain, assembly)
        from interlock_cli.group import run_group

        return run_group(assembly.host, argv)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if os.environ.get("INTERLOCK_DEBUG") and not isinstance(error, InterlockError | OSError):
            raise
        known = as_interlock_error(error)
        report(known.message, known.hint)
    finally:
        sys.stdout.flush()
    return 1
