"""Keeps every record, and replays them."""
