"""Proves that the tests load the tree's own code, and no other copy of it.

While they run, the copies that redirection and mounts leave within reach are watched. If none is used, the
pass stands at no further cost. If one may have been, the tests must fail with the tree's code broken, and
pass with the copies out of their reach.
"""
