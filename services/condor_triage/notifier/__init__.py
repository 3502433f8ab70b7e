"""Delivers incidents to people and other systems."""
