"""Who the agents are, and what the store keeps of their work."""
