"""Whether a pass of the tests vouches for the work. These are the reasons for approval that take test runs.

untested_merge.py  a trial merge must be noticed by the tests
weaker_tests.py    changed tests must not hide a failure
places.py          it edits the merged places to find out
variants.py        both test other versions of the merged tree
recipes.py, inline_tests.py, added_tests.py  what they know of recipes and of test code
"""
