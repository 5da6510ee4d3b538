"""`interlock watch`: testing agents' work as their turns end, and landing what is ready.

verb.py     the operation
loop.py     looks, cancels, starts runs, and sleeps
view.py     reads the agents' work and the targets
queue.py    chooses what to run next
runs.py     starts and cancels a run's process
child.py    that process
events.py   what is printed
notify.py   calls the command that fetches a person
lease.py    lets one watch act at a time

A watch keeps nothing that matters in memory. Marks and failures are in the store, passes are recorded
results, and the target moves as in any `land`.
"""
