"""Polls pools for their ads."""
