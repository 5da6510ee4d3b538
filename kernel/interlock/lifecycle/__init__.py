"""An intent once it is stored: its record, lease, reservations, dependencies and notices."""
