"""Taking a landing out of its target by a new commit.

past        one landing that has happened
landings    what has landed, from the events
branches    the same from git alone, for a branch that Interlock never saw land
revert      the target's tree without one landing
dependants  the later work that relies on it
take_out    testing that tree, and moving the target to it
report      the result

The verb is in `interlock_agents.undo`, as it may have to start the agent again.
"""
