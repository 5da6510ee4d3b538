"""What every semantic resolver must do."""

from interlock.semantic import SemanticResolver


class ResolverSuite:
    """Supply the fixture `resolver`, loaded with these terms.

    `limiter` is called RateLimiter and has the alias Throttle. `gate` is called Gate and is deprecated.
    `user` (User) and `ledger` (Ledger) both have the alias Account.
    """

    def test_a_name_and_its_alias_mean_one_term(self, resolver: SemanticResolver) -> None:
        for name in ("RateLimiter", "Throttle"):
            (term,) = resolver.resolve(name)
            assert (term.id, term.canonical, term.deprecated) == ("limiter", "RateLimiter", False)

    def test_an_unknown_name_means_nothing(self, resolver: SemanticResolver) -> None:
        assert not [term for name in ("", "Widget", "(*", "Gateway") for term in resolver.resolve(name)]

    def test_an_ambiguous_name_gives_every_meaning(self, resolver: SemanticResolver) -> None:
        assert sorted(term.id for term in resolver.resolve("Account")) == ["ledger", "user"]

    def test_a_deprecated_term_still_resolves(self, resolver: SemanticResolver) -> None:
        assert [(term.id, term.deprecated) for term in resolver.resolve("Gate")] == [("gate", True)]

    def test_mentions_are_found_at_character_offsets(self, resolver: SemanticResolver) -> None:
        text = "Café: the Throttle, or RateLimiter, is no Gateway."
        found = [(text[m.start : m.end], m.term.id, m.is_alias) for m in resolver.scan(text)]
        assert found == [("Throttle", "limiter", True), ("RateLimiter", "limiter", False)]
