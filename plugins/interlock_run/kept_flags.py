"""The flags that a task keeps from one run to the next: where its work goes, and what it may cost."""

from collections.abc import Mapping
from typing import Self

import attrs

from interlock.errors import InvalidInput
from interlock.wording import listing


@attrs.frozen(kw_only=True)
class KeptFlags:
    pr: bool = False
    push: bool = False
    draft: bool = False
    auto_merge: bool = False
    budget: float | None = None
    budget_tokens: int | None = None

    def __str__(self) -> str:
        given = ((name.replace("_", "-"), value) for name, value in attrs.asdict(self).items() if value)
        return " ".join(f"--{name}" if value is True else f"--{name} {value}" for name, value in given)

    @property
    def _delivery(self) -> "KeptFlags":
        return attrs.evolve(self, budget=None, budget_tokens=None)

    def filled_from(self, earlier: Mapping[str, "KeptFlags"]) -> Self:
        """These, and for those that were left out, what the tasks had. Of two budgets it is the smaller."""
        flags = self
        if earlier and not (self.pr or self.push):
            first, *others = dict.fromkeys(each._delivery for each in earlier.values())
            if others:
                raise InvalidInput(
                    f"these tasks were run in different ways: {_by_delivery(earlier)}",
                    hint="Pass --pr or --push for all, or carry on with each by `interlock run NAME`.",
                )
            draft, auto_merge = first.draft, first.auto_merge
            if self.draft or self.auto_merge:
                draft, auto_merge = self.draft, self.auto_merge
            flags = attrs.evolve(self, pr=first.pr, push=first.push, draft=draft, auto_merge=auto_merge)
        dollars = min((each.budget for each in earlier.values() if each.budget), default=None)
        tokens = min((each.budget_tokens for each in earlier.values() if each.budget_tokens), default=None)
        return attrs.evolve(
            flags,
            budget=dollars if self.budget is None else self.budget,
            budget_tokens=tokens if self.budget_tokens is None else self.budget_tokens,
        )


def _by_delivery(earlier: Mapping[str, KeptFlags]) -> str:
    names: dict[str, list[str]] = {}
    for name, flags in earlier.items():
        names.setdefault(str(flags._delivery) or "no flag", []).append(name)
    return "; ".join(f"{listing(each)} with {flags}" for flags, each in names.items())
