"""Tells apart the reasons for which a schedd does not answer."""
