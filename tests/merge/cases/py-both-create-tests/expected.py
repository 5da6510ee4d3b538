import pytest

from ferry import fare, seat


def test_night():
    assert fare(night=True) == 3


def test_seat():
    assert seat(1)
