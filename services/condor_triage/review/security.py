"""Settings that let anyone in."""

from collections.abc import Iterator

from condor_triage.condor_config.macros import words
from condor_triage.review.host import ConfigurationFinding, ReviewedHost

UNPROVEN = {"CLAIMTOBE", "ANONYMOUS"}
EVERYONE = {"*", "*/*", "*@*", "*@*/*"}
POWERS = {
    "ADMINISTRATOR": "turn daemons off, drain nodes and change priorities",
    "CONFIG": "change settings remotely",
    "DAEMON": "join the pool as a node, and be given users' jobs",
    "NEGOTIATOR": "act as the negotiator",
}


def open_doors(host: ReviewedHost) -> Iterator[ConfigurationFinding]:
    unproven = False
    for name, value in host.matching(r"SEC_(?!READ|CLIENT)\w+_AUTHENTICATION_METHODS"):
        methods = value.replace(",", " ").split()
        if weak := sorted(words(value) & UNPROVEN):
            unproven = True
            claimed = "say that they are any user, condor too" if "CLAIMTOBE" in weak else "connect without a name"
            rest = ", ".join(method for method in methods if method.upper() not in UNPROVEN) or "FS, IDTOKENS"
            problem = f"With {' and '.join(weak)}, whoever reaches the port can {claimed}."
            yield host.finding("critical" if "CLAIMTOBE" in weak else "warning", "security", name, problem, rest)
    anyone_writes = any(words(value) & EVERYONE for _, value in host.matching("ALLOW_WRITE"))
    for name, value in host.matching(r"SEC_(DEFAULT|WRITE|DAEMON|ADMINISTRATOR)_AUTHENTICATION"):
        if value.upper() in ("NEVER", "OPTIONAL") and anyone_writes:
            unproven = True
            yield host.finding(
                "warning", "security", name, "Peers need not say who they are, and ALLOW_WRITE admits all.", "REQUIRED"
            )
    for level, power in POWERS.items():
        for name, value in host.matching(f"ALLOW_{level}"):
            if words(value) & EVERYONE:
                who = "Anyone who reaches the port" if unproven else "Every user who can authenticate"
                trusted = "condor@* condor_pool@*" + " root@*" * (level in ("ADMINISTRATOR", "CONFIG"))
                yield host.finding(
                    "critical" if unproven else "warning", "security", name, f"{who} can {power}.", trusted
                )
    for name, value in host.matching(r"(\w+_)?SETTABLE_ATTRS_(READ|WRITE)"):
        if "*" in words(value):
            yield host.finding(
                "critical", "security", name, "Ordinary users can set any setting, and so become root.", None
            )
    for name, value in host.matching("QUEUE_ALL_USERS_TRUSTED"):
        if value.lower() == "true":
            yield host.finding(
                "warning", "security", name, "Any user can submit, edit and remove jobs as any other.", "false"
            )
