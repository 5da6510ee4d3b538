"""Test results that outlive one command.

tester.py       runs a suite, unless its result on that tree is known
recorded.py     the files that keep results
fingerprint.py  all that a result depends on besides the tree
flaky.py        the tests that both failed and passed on one tree
red.py          the targets whose own tests fail
"""
