"""Digests of the code that is running, for attestations and evidence."""

import functools
import os
from hashlib import sha256
from importlib.util import find_spec


@functools.cache
def source_digest(package: str) -> str:
    """Covers every file of the package, because queries and language profiles affect results as code does."""
    spec = find_spec(package)
    assert spec and spec.origin
    home, main = os.path.split(spec.origin)
    found = {}
    for folder, inner, names in os.walk(home) if spec.submodule_search_locations else [(home, [], [main])]:
        inner[:] = set(inner) - {"__pycache__"}
        for name in names:
            with open(path := f"{folder}/{name}", "rb", buffering=0) as file:
                found[path.removeprefix(home)] = sha256(file.read()).hexdigest()
    return sha256(ascii(sorted(found.items())).encode()).hexdigest()
