"""What produced a piece of evidence: which code, which formats, which policies, on which runtime."""

import functools
import hashlib
import platform
import sys
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from interlock import ChangeIntent, Plane
from interlock.codec import digest, dump
from interlock.host import first_party, installed
from interlock.schema import type_schema
from interlock_observe.source import source_digest
from interlock_verify.model import Manifest, Report


def provenance(plane: Plane, policies: Mapping[str, Any]) -> dict[str, Any]:
    """`policies` holds the sandboxes, observation policy and signing method that were in force."""
    enabled = sorted(name for name, _ in plane.host.manager.list_name_plugin())
    known = first_party() if first_party().keys() >= set(enabled) else installed()
    packages = {"interlock", *(known[name].module.partition(".")[0] for name in enabled if name in known)}
    return {
        "claim_plane_version": metadata.version("interlock"),
        "claim_plane_source_sha256": digest({name: source_digest(name) for name in packages}),
        "producer": "interlock",
        "plugins": enabled,
        "policy_bundle_sha256": digest(dict(policies)),
        **_fixed(),
        **dump(dict(policies)),
    }


@functools.cache
def _fixed() -> dict[str, str]:
    with open(sys.executable, "rb") as interpreter:
        executable = hashlib.file_digest(interpreter, "sha256").hexdigest()
    return {
        "schema_bundle_sha256": digest([type_schema(kind) for kind in (ChangeIntent, Manifest, Report)]),
        "python_version": platform.python_version(),
        "python_implementation": platform.python_implementation(),
        "platform": f"{platform.system()}-{platform.release()}-{platform.machine()}",
        "executable_sha256": executable,
    }
