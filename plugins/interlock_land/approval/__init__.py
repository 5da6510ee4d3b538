"""Work that needs a person's approval before it lands. `reasons.py` lists why it may."""
