"""What `condor-triage check` tests of the console."""

import os
from collections.abc import Iterator

from condor_triage.config.settings import Settings
from condor_triage.console.access import LOOPBACK_NAMES
from condor_triage.console.token import load_token, token_path
from condor_triage.errors import UserError
from condor_triage.runtime.checks import Check
from condor_triage.runtime.listening import listen


def checks(settings: Settings) -> Iterator[Check]:
    console = settings.console
    if console.token or os.path.exists(token_path(settings)):
        try:
            load_token(settings)
            yield Check("console token", "ok", "usable")
        except UserError as error:
            yield Check("console token", "failed", str(error))
    try:
        listen(console.listen, "console").close()
        yield Check("console port", "ok", f"{console.listen} is free")
    except UserError as error:
        yield Check("console port", "warning", str(error), "Ignore this if the console is running.")
    if console.address()[0] not in LOOPBACK_NAMES and not console.url.startswith("https:"):
        remedy = "Put a proxy with TLS in front of it, and set console.url to the proxy's address."
        yield Check("console address", "warning", "the token would cross the network unencrypted", remedy)
