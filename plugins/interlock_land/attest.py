"""The operations that make signing keys and check evidence."""

import os
from pathlib import Path
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.codec import canonical, load, parse_json
from interlock.errors import InvalidInput
from interlock.sandbox import key_folder
from interlock_git.repo import discover, open_repo
from interlock_land.bundle import Bundle, Claims
from interlock_land.signing import Signature, new_key_pair, read, signature_problem


@attrs.frozen
class Attestation:
    valid: bool
    evidence: str
    signature: str | None
    problems: tuple[str, ...]
    signature_valid: bool | None  # None if it was not checked
    clean: bool = False  # whether the attempt succeeded
    tests: str | None = None
    files_checked: int = 0
    rebuilt: bool | None = None  # None if it was not tried


def _view(result: Attestation) -> str:
    if not result.valid:
        return "\n".join([f"NOT valid: {result.evidence}", *(f"  {problem}" for problem in result.problems)])
    facts = ["the signature holds" if result.signature_valid else "no signature was checked"]
    facts.append(f"{result.files_checked} files match")
    facts += ["the patches rebuild the result"] if result.rebuilt else []
    facts += ["no tests ran"] if result.tests == "not_run" else []
    return f"Valid: {result.evidence}\n  " + "; ".join(facts)


def _signature_problem(
    document: object, path: Path, key_env: str | None, public_key: Path | None
) -> str | None:
    given = parse_json(read(path), str(path))
    try:
        signature = load(given, Signature, source=str(path))
    except InvalidInput as error:
        return f"Not a signature: {error.message}"
    return signature_problem(canonical(document), signature, key_env=key_env, public_key=public_key)


@operation(
    section="Verifying",
    read_only=True,
    tool="verify_evidence_bundle",
    refused=lambda r: not r.valid,
    view=_view,
)
def verify_evidence(
    plane: Plane,
    evidence_path: Annotated[Path, Param("An attempt's evidence.json.")],
    signature_path: Annotated[Path | None, Param("Its signature; by default the one beside it.")] = None,
    *,
    key_env: Annotated[str | None, Param("The variable that holds the shared secret.", trust="env")] = None,
    public_key: Annotated[Path | None, Param("The PEM file of the Ed25519 public key.")] = None,
    unsigned: Annotated[bool, Param("Check all but the signature.")] = False,
    repo_path: Annotated[Path | None, Param("Also rebuild the result in this repository.", "--repo")] = None,
) -> Attestation:
    """Check that evidence is signed, records a success, and still matches every file that it binds."""
    if sum(map(bool, (key_env, public_key, unsigned))) != 1:
        hint = "Pass --key-env NAME for a shared secret, --public-key FILE for Ed25519, or --unsigned."
        raise InvalidInput("evidence is checked with exactly one key", hint=hint)
    path = (plane.cwd / evidence_path).resolve()
    document = parse_json(read(path), str(evidence_path))
    result = Attestation(False, str(evidence_path), None, (), None)
    if not unsigned:
        signed = signature_path or evidence_path.with_suffix(".sig.json")
        pem = public_key and plane.cwd / public_key
        forged = _signature_problem(document, plane.cwd / signed, key_env, pem)
        result = attrs.evolve(result, signature=str(signed), signature_valid=not forged)
        if forged:  # nothing that it says can be followed
            return attrs.evolve(result, problems=(forged,))
    bundle = Bundle(claims := load(document, Claims, source=str(evidence_path)), path.parent)
    problems, rebuilt = list(bundle.file_problems()), None
    if not claims.clean:
        problems.append(
            f"Attempt {claims.attempt} of {claims.run_id} failed. {claims.merge.error or ''}".strip()
        )
    if repo_path and not problems:
        problems += filter(None, [bundle.rebuild_problem(plane, open_repo(plane.cwd / repo_path))])
        rebuilt = not problems
    return attrs.evolve(
        result,
        valid=not problems,
        problems=tuple(problems),
        clean=claims.clean,
        tests=claims.merge.tests,
        files_checked=len(bundle.files()),
        rebuilt=rebuilt,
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
    secret, shared, fingerprint = new_key_pair()
    private.parent.mkdir(parents=True, exist_ok=True)
    for file, text, mode in ((private, secret, 0o600), (public, shared, 0o644)):
        file.touch(mode, exist_ok=False)
        file.write_text(text)
    return KeyPair(str(private), str(public), fingerprint)
