from types import SimpleNamespace as Has

from interlock_web.overview import queue_of


def test_the_queue_lists_a_stack_from_the_bottom_and_unsent_work_last():
    requests = {"ann": Has(branch="a", base="c"), "bob": None, "cat": Has(branch="c", base="main")}
    agents = [Has(name=name, pull_request=request) for name, request in requests.items()]
    status = Has(agents=agents, order=[(name,) for name in requests])
    assert queue_of(status) == [("cat",), ("ann",), ("bob",)]
