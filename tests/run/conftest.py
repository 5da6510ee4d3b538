from tests.run.running import stage  # noqa: F401
