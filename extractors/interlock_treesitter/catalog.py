"""Which language a file is in, told without loading any grammar."""

from functools import cache, lru_cache
from pathlib import Path

from interlock_treesitter.extractor import TreeSitterExtractor
from interlock_treesitter.profile import read_toml

BUILT_IN = Path(__file__).parent / "languages"


def _load(profile: Path) -> tuple[set[str], TreeSitterExtractor]:
    endings = {ending.lower() for ending in read_toml(profile).get("files", ())}
    return endings, TreeSitterExtractor(profile.parent)


class Catalog:
    def __init__(self, languages: Path) -> None:
        profiles = sorted(languages.glob("*/profile.toml"), reverse=True)
        self._texts = {profile: profile.read_bytes().decode(errors="replace").lower() for profile in profiles}
        self._loaded = cache(_load)
        self._by_ending = lru_cache(maxsize=4096)(self._search)

    def _search(self, ending: str) -> TreeSitterExtractor | None:
        """Parsing every profile would slow short commands, so parse only those that contain the ending."""
        candidates = (self._loaded(profile) for profile, text in self._texts.items() if ending in text)
        return next((extractor for endings, extractor in candidates if ending in endings), None)

    def find(self, path: str) -> TreeSitterExtractor | None:
        """By the whole file name, else by its last suffix; letter case is ignored."""
        name = path.rpartition("/")[2].lower()
        _, dot, suffix = name.rpartition(".")
        return self._by_ending(name) or (self._by_ending(dot + suffix) if dot else None)


@cache
def catalog(languages: str | Path) -> Catalog:
    return Catalog(Path(languages))
