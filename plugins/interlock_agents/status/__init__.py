"""`interlock status`: everyone's unlanded work, read from the worktrees. The store is never written.

Each worktree is read as a tree (`worktrees`). All that follows depends on object ids alone, so the parses
and merges of one run serve the next (`memo`).
"""
