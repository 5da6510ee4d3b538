"""Ruling on edits, and recording those that are admitted."""
