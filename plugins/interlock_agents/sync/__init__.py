"""`interlock sync`: taking the target or another agent's work into a worktree, and backing it out."""
