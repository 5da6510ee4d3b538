from tests.work.conftest import ann, bob, plane, project  # noqa: F401
