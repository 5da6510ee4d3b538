"""Decides whether an intent fits beside all live work. Start reading at `admit.admit`.

canonical   checks the intent, and normalizes its paths and names
places      finds the files and symbols that each operation means, which gives its reservations
evaluation  finds other intents' reservations that may overlap, and sums up the decision
rules       decides one pair of reservations
lookups     asks git and parsers on behalf of a transaction
edits       compares real changes with reservations

`promotion` and `claims` are two more ways to ask for a reservation.
"""
