"""The command line: the only package that puts services together."""
