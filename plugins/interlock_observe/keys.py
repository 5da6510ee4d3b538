"""Secrets from the environment, and the HMACs made with them."""

import hmac
import os
import re
from collections.abc import Collection
from typing import Any

import attrs

from interlock.codec import canonical
from interlock.compat import getenv
from interlock.errors import InvalidInput

OBSERVATION_KEY = "INTERLOCK_OBSERVATION_KEY"
BROKER_KEY = "INTERLOCK_BROKER_KEY"
ALGORITHM = "hmac-sha256"


def secret(variable: str) -> bytes:
    if not (value := getenv(variable)):
        # People paste the key itself where its variable's name belongs, so an unusual name is not echoed.
        shown = f"${variable}" if re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) else "The key's variable"
        raise InvalidInput(f"{shown} is empty or not set", hint="Export it, and give the variable's name.")
    return os.fsencode(value)


def same(one: str, other: str) -> bool:
    """Compare in constant time, whatever characters either holds."""
    return hmac.compare_digest(one.encode(errors="surrogatepass"), other.encode(errors="surrogatepass"))


@attrs.frozen
class Key:
    _bytes: bytes = attrs.field(repr=False)

    @classmethod
    def from_env(cls, variable: str) -> "Key":
        return cls(secret(variable))

    def mac(self, message: bytes) -> str:
        return hmac.digest(self._bytes, message, "sha256").hex()

    def sign(self, value: Any, without: Collection[str] = ()) -> str:
        """The HMAC of an object's canonical JSON, less the fields that will hold it."""
        fields = value if isinstance(value, dict) else attrs.asdict(value, recurse=False)
        return self.mac(canonical({name: item for name, item in fields.items() if name not in without}))
