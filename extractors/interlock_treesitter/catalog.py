"""Which language a file is in, told without loading any grammar."""

from functools import cache
from pathlib import Path

from interlock_treesitter.extractor import TreeSitterExtractor
from interlock_treesitter.profile import read_toml

BUILT_IN = Path(__file__).parent / "languages"


class Catalog:
    def __init__(self, languages: Path) -> None:
        self._by_ending: dict[str, TreeSitterExtractor] = {}
        for profile in sorted(languages.glob("*/profile.toml")):
            extractor = TreeSitterExtractor(profile.parent)
            for ending in read_toml(profile).get("files", ()):
                self._by_ending[ending.lower()] = extractor

    def find(self, path: str) -> TreeSitterExtractor | None:
        """By the whole file name, else by its last suffix; letter case is ignored."""
        name = path.rpartition("/")[2].lower()
        _, dot, suffix = name.rpartition(".")
        return self._by_ending.get(name) or (self._by_ending.get(dot + suffix) if dot else None)


@cache
def catalog(languages: str | Path) -> Catalog:
    return Catalog(Path(languages))
