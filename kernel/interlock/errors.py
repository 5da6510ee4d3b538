"""Errors that people and agents can act on."""

from collections.abc import Iterable


class InterlockError(Exception):
    """Programs match on `code`; the message names the cause and `hint` gives the next step."""

    code = "error"

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    @property
    def explained(self) -> str:
        """The cause and the next step, as one text."""
        return f"{self.message}{'' if self.message.endswith(('.', '?')) else '.'} {self.hint}".strip()


class InvalidInput(InterlockError):
    code = "invalid-input"


class NotFound(InterlockError):
    code = "not-found"


class WrongState(InterlockError):
    code = "wrong-state"


class VersionMismatch(InterlockError):
    code = "version-mismatch"


class NotAllowed(InterlockError):
    code = "not-allowed"


class PluginError(InterlockError):
    code = "plugin-error"


class StoreError(InterlockError):
    code = "store-error"


def as_interlock_error(error: BaseException) -> InterlockError:
    """Any failure, with a next step."""
    if isinstance(error, InterlockError):
        return error
    if isinstance(error, OSError):
        from interlock.full_disk import with_disk_state

        message, hint = with_disk_state(
            str(error), "Check the path, its permissions and the free disk space."
        )
        return InterlockError(message, hint=hint)
    if isinstance(error, UnicodeEncodeError) and error.encoding != "utf-8":
        message = f"this locale's encoding lacks the character {error.object[error.start]!a}"
        return InterlockError(message, hint="Use a UTF-8 locale, or set PYTHONUTF8=1.")
    hint = "This is a fault in Interlock or a plugin. Set INTERLOCK_DEBUG=1 to see where."
    return InterlockError(f"{type(error).__name__}: {error}", hint=hint)


def nearest(word: str, choices: Iterable[str], *, otherwise: str = "") -> str:
    """A sentence that offers the closest of `choices`. If none is close, `otherwise`, or else their list."""
    import difflib

    known = sorted(choices)
    if close := difflib.get_close_matches(word.casefold(), known, n=1):
        return f"Did you mean {close[0]!r}?"
    return otherwise or f"Choose from: {', '.join(known)}."
