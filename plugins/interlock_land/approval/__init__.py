"""Work that needs a person's approval before it lands, for one of the reasons in `reasons.py`.

content.py    the reasons that the work's content shows; the hook, `status` and `land` all ask it
approvals.py  what a person has approved
holding.py    how `land` leaves such work out. The reasons that need a test run are found in `vouching/`.
"""
