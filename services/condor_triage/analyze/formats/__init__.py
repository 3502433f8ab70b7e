"""The kinds of input besides daemon logs and daemons' ads. Each module here defines one `FORMAT`, and is found by that.

All are imported for every run, so import what is heavy inside the function that needs it.
"""
