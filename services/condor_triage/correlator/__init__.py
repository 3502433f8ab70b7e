"""Feeds the bus through the engine and publishes incidents."""
