"""Signatures that several rules read."""
