"""The errors that users are meant to read."""


class UserError(Exception):
    """Bad usage, settings or input. The message names the cause and the cure; the exit status is 2."""


class Outage(Exception):
    """Something outside is away for now. A stage that raises it is started again for as long as that takes."""
