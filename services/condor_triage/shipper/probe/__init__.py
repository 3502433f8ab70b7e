"""Samples this host's HTCondor daemons through /proc. It only reads."""
