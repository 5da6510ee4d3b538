import pytest

from ferry import fare


def test_night():
    assert fare(night=True) == 3
