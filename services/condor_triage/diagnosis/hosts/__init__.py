"""What hosts report of themselves: what changed on them, and what they are running out of."""
