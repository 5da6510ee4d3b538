from tests.support import cli


def test_the_demo_refuses_one_agent_and_lands_two_in_one_function(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = cli(tmp_path, "demo")
    assert done.returncode == 0, done.stderr
    assert "rewrite was not started" in done.stdout and "is denied" in done.stdout
    assert "def total(prices, discount=0, shipping=0):" in done.stdout
    assert "The agent here is scripted" in done.stdout and "3 of 3 tasks landed" in done.stdout
    assert "tax: scripted, attempt 2 of 3" in done.stdout
    assert list(tmp_path.iterdir()) == []
