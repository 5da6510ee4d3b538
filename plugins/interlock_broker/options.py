"""What an operator decides about one run of the broker. Its digest is attested."""

from pathlib import Path
from typing import Literal

import attrs

from interlock.admission.canonical import clean_name
from interlock.codec import load, read_json
from interlock.errors import InvalidInput
from interlock.lifecycle.records import check_lease
from interlock.sandbox import SandboxPolicy
from interlock_broker.protocol import PROTOCOL
from interlock_observe.keys import BROKER_KEY, OBSERVATION_KEY, Key, secret

TOKEN = "INTERLOCK_BROKER_TOKEN"
SOCKET, TOKEN_NAME = "INTERLOCK_BROKER_SOCKET", "INTERLOCK_BROKER_TOKEN_ENV"  # set for a confined worker
MAX_BYTES = 2_000_000


@attrs.frozen
class Command:
    """An allowed command. It may also be written as a shell line, or as a list of arguments."""

    argv: tuple[str, ...]
    timeout_seconds: float = 300
    name: str = ""

    def __attrs_post_init__(self) -> None:
        if not any(self.argv) or self.timeout_seconds <= 0:
            raise ValueError("a command needs a program, and a timeout_seconds above 0")
        if any("\0" in word for word in self.argv):
            raise ValueError("a command cannot hold a NUL character")

    @staticmethod
    def reshape(given: object) -> object:
        fields = dict(given) if isinstance(given, dict) else {"argv": given}
        if "command" in fields and "argv" not in fields:
            fields["argv"] = fields.pop("command")
        if isinstance(line := fields.get("argv"), str):
            fields["argv"] = ["/bin/sh", "-c", line] if line.strip() else []
        return fields


def read_commands(path: Path) -> dict[str, Command]:
    listed = load(read_json(path), dict[str, Command], source=str(path))
    return {name: attrs.evolve(command, name=name) for name, command in listed.items()}


@attrs.frozen(kw_only=True)
class Options:
    protocol: str = PROTOCOL
    root: str
    intent_id: str
    session_id: str
    socket_path: str
    instance_id: str
    monitor_id: str = "claim-plane-broker"
    key_id: str = "default"
    required_tools: tuple[str, ...] = ()
    max_read_bytes: int = MAX_BYTES
    max_write_bytes: int = MAX_BYTES
    allow_delete: bool = True
    writer_lease_seconds: int = 300
    commands: dict[str, Command] = attrs.Factory(dict)
    command_sandbox: SandboxPolicy = attrs.Factory(SandboxPolicy)
    # For a client that is itself confined, whose commands must not reach further than it does.
    confined_command_sandbox: SandboxPolicy = attrs.Factory(lambda: SandboxPolicy.of("auto"))
    watch: Literal["auto", "sweep"] = "auto"

    def __attrs_post_init__(self) -> None:
        check_lease(self.writer_lease_seconds)
        clean_name(self.instance_id, "the instance's id")
        if min(self.max_read_bytes, self.max_write_bytes) < 1:
            raise InvalidInput("a limit on bytes must be above 0", hint=f"The default is {MAX_BYTES}.")


@attrs.frozen
class Secrets:
    variables: tuple[str, ...]
    token: bytes = attrs.field(repr=False)
    observation_key: Key
    broker_key: Key

    @classmethod
    def from_env(
        cls, token: str = TOKEN, key: str = OBSERVATION_KEY, broker_key: str = BROKER_KEY
    ) -> "Secrets":
        if secret(token) in (secret(key), secret(broker_key)):
            hint = "The worker is given the token, so it could forge the records. Use another value."
            raise InvalidInput("the broker's token is the same as one of its keys", hint=hint)
        return cls((token, key, broker_key), secret(token), Key.from_env(key), Key.from_env(broker_key))
