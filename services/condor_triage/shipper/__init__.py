"""Follows a host's daemon logs and probes its processes."""
