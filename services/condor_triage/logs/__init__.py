"""Turns daemon logs into batches of events."""
