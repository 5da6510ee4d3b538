"""What came after a commit."""

from interlock_git.repo import Repo


def descendants(repo: Repo, commit: str, tip: str) -> dict[str, list[str]]:
    """The commits from `commit` up to `tip` that have it, each with its parents. Parents come first."""
    options = ("--ancestry-path", "--topo-order", "--reverse", "--parents", "--end-of-options")
    lines = repo.text("rev-list", *options, tip, f"^{commit}", "--").splitlines()
    return {commit: repo.parents(commit)} | {first: parents for first, *parents in map(str.split, lines)}


def line_of_descent(repo: Repo, commit: str, tip: str) -> list[str]:
    """From `commit` to `tip`, each a parent of the next. A first parent is preferred."""
    later, line = descendants(repo, commit, tip), [tip]
    while line[-1] != commit:
        line.append(next(parent for parent in later[line[-1]] if parent in later))
    return line[::-1]


def merges_mentioning(repo: Repo, tip: str, text: str) -> list[tuple[str, str]]:
    """The merges in `tip` whose message has the text, each with its subject. Newest first."""
    options = ("--merges", "--topo-order", "--no-show-signature", "--fixed-strings", f"--grep={text}")
    lines = repo.text("log", *options, "--format=%H %s", "--end-of-options", tip, "--").split("\n")
    return [(commit, subject) for commit, _, subject in (line.partition(" ") for line in lines if line)]
