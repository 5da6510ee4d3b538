"""`interlock status`: everyone's unlanded work, read from the worktrees. The store is never written."""
