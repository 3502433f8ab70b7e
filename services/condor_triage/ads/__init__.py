"""Turns ClassAds into pool snapshots."""
