"""Gets the rules' signatures from a process of its own, since the rules would take a tenth of a shipper's memory."""

import pickle
import subprocess
import sys
from functools import lru_cache

from condor_triage.errors import UserError
from condor_triage.logs.signature import Signature
from condor_triage.messages.rule_settings import RuleSettings


def signatures_for(rules: RuleSettings) -> tuple[Signature, ...]:
    """Raises UserError for a site's rules that are not valid."""
    found = _answer(rules.model_dump_json())
    if isinstance(found, UserError):
        raise found
    return found


@lru_cache(maxsize=2)
def _answer(rules: str) -> tuple[Signature, ...] | UserError:
    output = subprocess.check_output(
        [sys.executable, "-P", "-m", __name__], input=rules.encode(), start_new_session=True
    )
    answer: tuple[Signature, ...] | UserError = pickle.loads(output)
    return answer


def _serve() -> None:
    from condor_triage.diagnosis.catalogue import catalogue_for

    try:
        pickle.dump(
            catalogue_for(RuleSettings.model_validate_json(sys.stdin.buffer.read())).signatures, sys.stdout.buffer
        )
    except UserError as error:
        pickle.dump(error, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
