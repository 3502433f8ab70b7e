"""Feeds saved logs and ads through the engine."""
