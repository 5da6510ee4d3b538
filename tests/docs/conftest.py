from tests.memory.fixtures import compiled_rules, shared_rule_cache  # noqa: F401
