"""What an admitted change means beyond its own file, and who must hear of it."""
