"""Files that exist to hold credentials, whatever the format of those."""

import posixpath
import re

_PRIVATE = re.compile(
    r"\.env(\..+)?|.+\.env|[._]netrc|\.pgpass|\.git-credentials|\.pypirc|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
    r"|.+\.(p12|pfx|jks|keystore|kdbx|tfstate)",
    re.IGNORECASE,
)
_SAMPLE = re.compile(r"\b(example|sample|template|tmpl|dist|defaults?|schema)\b", re.IGNORECASE)


def is_private_file(path: str) -> bool:
    """As `.env.local` is, and `.env.example` is not."""
    name = posixpath.basename(path)
    return bool(_PRIVATE.fullmatch(name)) and not _SAMPLE.search(name)
