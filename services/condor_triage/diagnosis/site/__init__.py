"""Rules that a site writes in its settings."""
