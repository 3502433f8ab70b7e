"""The error that users are meant to read."""


class UserError(Exception):
    """Bad usage, settings or input. The message names the cause and the cure; the exit status is 2."""
