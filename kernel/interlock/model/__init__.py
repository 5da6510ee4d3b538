"""Values that need no store: intents, decisions, changes, paths, regions and symbols."""
