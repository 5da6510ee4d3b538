"""Signatures on evidence, made with a shared secret or with an Ed25519 key from `keygen`."""

import base64
import hashlib
import os
import re
from pathlib import Path
from typing import Annotated, Literal

import attrs

from interlock import Param, Plane, operation
from interlock.codec import OMIT_DEFAULT
from interlock.errors import InvalidInput
from interlock.sandbox import key_folder
from interlock_git.repo import discover
from interlock_observe.keys import Key, same, secret

Method = Literal["hmac-sha256", "ed25519"]

# An unencrypted Ed25519 PEM holds one of these DER prefixes and then the raw 32 bytes (RFC 8410).
_DER = {
    "PRIVATE": bytes.fromhex("302e020100300506032b657004220420"),
    "PUBLIC": bytes.fromhex("302a300506032b6570032100"),
}


@attrs.frozen
class Signature:
    algorithm: Method
    key_id: str
    canonical_payload_sha256: str
    signature: str
    public_key_sha256: str | None = attrs.field(default=None, metadata=OMIT_DEFAULT)


@attrs.frozen
class Signer:
    method: Method
    key_id: str
    _key: bytes = attrs.field(repr=False)

    @classmethod
    def from_env(cls, variable: str, method: Method = "hmac-sha256", key_id: str = "default") -> "Signer":
        """Make this before any work starts, so that a missing or wrong key costs nothing."""
        key = secret(variable)
        if method == "ed25519":
            return cls(method, key_id, _raw_key(key, "PRIVATE", f"${variable}"))
        if b"-----BEGIN" in key:
            hint = "Choose the signing method `ed25519` to sign with it."
            raise InvalidInput(f"${variable} holds a PEM key, but the method is {method}", hint=hint)
        return cls(method, key_id, key)

    def sign(self, payload: bytes) -> Signature:
        """Sign the canonical JSON of some evidence."""
        if self.method == "hmac-sha256":
            return Signature(self.method, self.key_id, sha256(payload), Key(self._key).mac(payload))
        from nacl.signing import SigningKey

        key = SigningKey(self._key)
        signed = base64.b64encode(key.sign(payload).signature).decode()
        return Signature(self.method, self.key_id, sha256(payload), signed, sha256(bytes(key.verify_key)))


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def signature_problem(
    payload: bytes, signature: Signature, *, key_env: str | None, public_key: Path | None
) -> str | None:
    """Why the signature does not hold, or None. The kind of key decides the algorithm, never the file."""
    key = read(public_key) if public_key else secret(key_env or "")
    method = "ed25519" if public_key or b"-----BEGIN" in key else "hmac-sha256"
    if signature.algorithm != method:
        return f"The evidence is signed with {signature.algorithm}, but the key given is for {method}."
    if signature.canonical_payload_sha256 != sha256(payload):
        return "The evidence was changed after it was signed."
    if method == "hmac-sha256":
        holds = same(Key(key).mac(payload), signature.signature)
    else:
        holds = _ed25519_holds(payload, signature, key, str(public_key or f"${key_env}"))
    return None if holds else "The signature was not made by this key for this evidence."


def read(path: Path) -> bytes:
    if path.is_char_device():  # such as /dev/zero, which has no end
        raise InvalidInput(f"{path} is a device", hint="Check the path.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}", hint="Check the path.") from error


def _ed25519_holds(payload: bytes, signature: Signature, pem: bytes, source: str) -> bool:
    from nacl.exceptions import BadSignatureError
    from nacl.signing import SigningKey, VerifyKey

    if b"PRIVATE KEY" in pem:
        key = SigningKey(_raw_key(pem, "PRIVATE", source)).verify_key
    else:
        key = VerifyKey(_raw_key(pem, "PUBLIC", source))
    try:
        key.verify(payload, base64.b64decode(signature.signature, validate=True))
    except (BadSignatureError, ValueError):
        return False
    return signature.public_key_sha256 in (None, sha256(bytes(key)))


def _pem(kind: str, raw: bytes) -> str:
    body = base64.b64encode(_DER[kind] + raw).decode()
    return f"-----BEGIN {kind} KEY-----\n{body}\n-----END {kind} KEY-----\n"


def _raw_key(pem: bytes, kind: str, source: str) -> bytes:
    # CI settings often hold a PEM on one line, with spaces or a written-out \n for each line end.
    packed = re.sub(rb"\s|\\[rn]", b"", pem)
    length = {"PRIVATE": b"{64}", "PUBLIC": b"{59}="}[kind]
    found = re.search(b"-BEGIN%bKEY-+([A-Za-z0-9+/]%b)-" % (kind.encode(), length), packed)
    if found and (der := base64.b64decode(found[1])).startswith(_DER[kind]):
        return der.removeprefix(_DER[kind])
    raise InvalidInput(
        f"{source} does not hold an unencrypted Ed25519 {kind.lower()} key in PEM form",
        hint="`interlock keygen` makes a pair. A variable holds the key's text, not its path.",
    )


@attrs.frozen
class KeyPair:
    private_key: str  # the paths; the key itself is never printed
    public_key: str
    public_key_sha256: str


def _key_view(pair: KeyPair) -> str:
    return (
        f"Private key: {pair.private_key}\nPublic key:  {pair.public_key}\n"
        "To sign, export the private key's text in a variable, and name that in the [land] settings\n"
        'as signing_key_env, with signing_method = "ed25519".'
    )


@operation(section="Verifying", operator=True, view=_key_view)
def keygen(
    plane: Plane,
    path: Annotated[
        Path | None, Param("For the private key; by default in ~/.config/interlock/keys.")
    ] = None,
) -> KeyPair:
    """Make an Ed25519 key pair for signing evidence. No file is ever overwritten."""
    from nacl.signing import SigningKey

    private = (plane.cwd / (path or key_folder() / "signing.pem")).resolve()
    public = private.with_suffix(".pub.pem")
    repo = discover(private.parent) if path else None
    if (
        repo
        and not private.is_relative_to(repo.common_dir)
        and not repo.ignored([str(private.relative_to(repo.root))])
    ):
        hint = "Give a path outside the repository, or one that git ignores."
        raise InvalidInput(f"a key at {private} would be committed or landed with the work", hint=hint)
    if taken := next(filter(os.path.lexists, (private, public)), None):
        raise InvalidInput(f"{taken} already exists", hint="Give the path of a new file.")
    key = SigningKey.generate()
    private_pem, public_pem = _pem("PRIVATE", bytes(key)), _pem("PUBLIC", bytes(key.verify_key))
    private.parent.mkdir(parents=True, exist_ok=True)
    for file, text, mode in ((private, private_pem, 0o600), (public, public_pem, 0o644)):
        file.touch(mode, exist_ok=False)
        file.write_text(text)
    return KeyPair(str(private), str(public), sha256(bytes(key.verify_key)))
