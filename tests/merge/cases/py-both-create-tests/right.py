from ferry import fare, seat


def test_seat():
    assert seat(1)
