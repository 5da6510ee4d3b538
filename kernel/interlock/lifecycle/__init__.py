"""An intent once it is stored: its record and lease, what it depends on, and what it is told."""
