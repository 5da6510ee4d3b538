"""Whether a call fits a list of parameters."""

from collections.abc import Sequence

from interlock.syntax import Call, NameRules, Parameter


def _positions(parameters: Sequence[Parameter]) -> list[Parameter]:
    return [parameter for parameter in parameters if parameter.kind == "plain"]


def misfit(call: Call, parameters: Sequence[Parameter], rules: NameRules) -> str | None:
    """What is wrong with the call, if anything."""
    kinds = {parameter.kind for parameter in parameters}
    if rules.keywords_as_map and call.keywords and not kinds & {"keyword", "keywords"}:
        call = Call(call.positional + 1, spread=call.spread)
    positions = _positions(parameters)
    if call.positional > len(positions) and "rest" not in kinds:
        return f"it passes {call.positional} by position where {len(positions)} fit"
    filled = positions[: call.positional]
    rest = positions[call.positional :] + [p for p in parameters if p.kind == "keyword"]
    for keyword in call.keywords:
        if any(parameter.name == keyword for parameter in filled):
            return f"it gives `{keyword}` twice"
        if "keywords" not in kinds and all(parameter.name != keyword for parameter in rest):
            return f"there is no parameter `{keyword}`"
    if not call.spread and not rules.loose_calls:
        for parameter in rest:
            if not parameter.optional and parameter.name not in call.keywords:
                return f"it leaves out `{parameter.name}`" if parameter.name else "it leaves out an argument"
    return None


def shifted(call: Call, old: Sequence[Parameter], new: Sequence[Parameter]) -> str | None:
    """Whether an argument now lands on another parameter, though the one that it was for is still there."""
    names = {parameter.name for parameter in new} - {"", "_"}
    for _, before, after in zip(range(call.positional), _positions(old), _positions(new), strict=False):
        if before.name != after.name and before.name in names:
            return f"its argument for `{before.name}` now goes to `{after.name}`"
    return None
