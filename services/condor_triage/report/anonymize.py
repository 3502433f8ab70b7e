"""Takes the names out of an analysis, so that it can be posted in public."""

from collections.abc import Callable
from typing import Any

from condor_triage.diagnosis.catalogue import built_in
from condor_triage.report.analysis import Analysis
from condor_triage.report.known_names import KnownNames
from condor_triage.report.pseudonyms import Pseudonyms

# Every other field is searched, so that a new one is safe before anyone thinks of it.
VOCABULARY_FIELDS = {
    *("type", "kind", "cause", "symptoms", "alternatives", "severity", "confidence"),
    *("daemon", "content", "ad_types", "unit", "timezone", "condor_version", "condor_platform"),
    *("verdict", "resource", "stamp_zone"),
}
LOG_FIELDS = {"text", "before", "after", "hung_lines"}
SETTING_FIELDS = {"old", "new"}
"""A site words the values of its settings as freely as a user does a reason."""
FREE_KEY_FIELDS = {"dropped", "failed_rules"}


def anonymize(analysis: Analysis, known: KnownNames | None = None) -> Analysis:
    names = Pseudonyms()
    own_words = _runbook_texts()
    ids: dict[str, str] = {}

    def incident_id(old: str) -> str:  # a hash of names, against which a guess could be tested
        return ids.setdefault(old, f"{len(ids) + 1:012d}")

    def machine(name: str) -> str:
        return names.replace(name) if "@" in name or ":" in name else names.host(name)

    def user(name: str) -> str:
        return names.replace(name) if "@" in name else names.user(name)

    def outside(cause: str) -> str:
        role, _, name = cause.partition(":")
        return f"{role}:{names.path(name) if '/' in name else machine(name)}" if name else names.replace(cause)

    by_field: dict[str, Callable[[str], str]] = {
        **dict.fromkeys(("id", "merged_into"), incident_id),
        **dict.fromkeys(("host", "node", "nodes", "peer", "schedd", "server"), machine),
        **dict.fromkeys(("path", "file", "mount"), names.path),
        "pool": names.pool,
        **dict.fromkeys(("user", "users"), user),
        "external_cause": outside,
    }

    def learn_fields(field: str, text: str) -> str:
        return by_field[field](text) if field in by_field else text

    def learn_texts(field: str, text: str) -> str:
        if field in SETTING_FIELDS:
            names.learn_free_text(text)
        if field not in by_field and text not in own_words:
            names.learn(text, from_log=field in LOG_FIELDS)
        return text

    def replace(field: str, text: str) -> str:
        return text if text in own_words else by_field.get(field, names.replace)(text)

    data = analysis.model_dump(exclude={"answers": True, "coverage": {"__all__": {"waiting"}}})  # users word them
    _map_texts(data, learn_fields)
    _map_texts(data, learn_texts)
    if known:
        names.learn_known(known)
    names.finish_learning()
    return Analysis.model_validate(_map_texts(data, replace))


def _runbook_texts() -> set[str]:
    runbooks = built_in().runbooks.values()
    return {
        *(text for runbook in runbooks for text in (runbook.title, runbook.do_not)),
        *(chart.title for runbook in runbooks for chart in runbook.charts),
        *(text for runbook in runbooks for advice in runbook.advice for text in (advice.text, advice.with_versions())),
    }


def _map_texts(value: Any, change: Callable[[str, str], str], field: str = "") -> Any:
    match value:
        case str() if value and field not in VOCABULARY_FIELDS:
            return change(field, value)
        case list():
            return [_map_texts(item, change, field) for item in value]
        case dict() if field in FREE_KEY_FIELDS:
            return {change("", key): _map_texts(item, change) for key, item in value.items()}
        case dict() if field in ("culprits", "affected"):  # here a daemon may carry a site's name for it
            return {role: _map_texts(item, change, "" if role == "daemon" else role) for role, item in value.items()}
        case dict():
            return {key: _map_texts(item, change, key) for key, item in value.items()}
    return value
