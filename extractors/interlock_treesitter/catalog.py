"""Which language a file is in, told without loading any grammar."""

from functools import cache, lru_cache
from pathlib import Path

from interlock_treesitter.components import ComponentExtractor
from interlock_treesitter.extractor import TreeSitterExtractor
from interlock_treesitter.profile import read_toml

BUILT_IN = Path(__file__).parent / "languages"


def _load(profile: Path) -> tuple[set[str], TreeSitterExtractor]:
    fields, folder = read_toml(profile), profile.parent
    endings = {ending.lower() for ending in fields.get("files", ())}
    if script := fields.get("script_language"):
        return endings, ComponentExtractor(folder, TreeSitterExtractor(folder / script))
    return endings, TreeSitterExtractor(folder)


class Catalog:
    def __init__(self, languages: Path) -> None:
        profiles = sorted(languages.glob("*/profile.toml"), reverse=True)
        self._texts = {profile: profile.read_bytes().decode(errors="replace").lower() for profile in profiles}
        self._loaded = cache(_load)
        self._by_ending = lru_cache(maxsize=4096)(self._search)

    def _search(self, ending: str) -> TreeSitterExtractor | None:
        """Parsing every profile would slow short commands, so parse only those that contain the ending."""
        quoted = (f'"{ending}"', f"'{ending}'")
        candidates = (
            self._loaded(path) for path, text in self._texts.items() if any(q in text for q in quoted)
        )
        return next((extractor for endings, extractor in candidates if ending in endings), None)

    def find(self, path: str) -> TreeSitterExtractor | None:
        """By the whole file name, else by its last suffix; letter case is ignored."""
        name = path.rpartition("/")[2].lower()
        _, dot, suffix = name.rpartition(".")
        return self._by_ending(name) or (self._by_ending(dot + suffix) if dot else None)


@cache
def catalog(languages: str | Path) -> Catalog:
    return Catalog(Path(languages))
