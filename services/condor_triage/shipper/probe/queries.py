"""Who runs condor_q on this host, and from which script."""

import contextlib
import posixpath
import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from condor_triage.messages.probe import WINDOW, Querier
from condor_triage.shipper.probe.hang_guard import HangGuard
from condor_triage.shipper.probe.process_table import QueryProcess
from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.probe.users import Users

INTERPRETER = re.compile(r"(?:ba|da|z|k|c|tc)?sh|(?:python|perl|ruby)[\d.]*|node")
# After any other option the next argument may be code or a secret, not a script's path.
HARMLESS_OPTION = re.compile(r"-[uxwBIO]+|--")
SHELL_OPTION = re.compile(r"-[efluvx]+")
MAX_ANCESTORS = 4
TRACED_PER_LOOK = 10
WORTH_TELLING = 30
MAX_USERS = 5


class Queries:
    def __init__(self, proc: Proc, users: Users) -> None:
        self._proc, self._users = proc, users
        self._guard: HangGuard[QueryProcess] = HangGuard()
        self._seen: deque[tuple[float, int, str]] = deque()

    def add(self, queries: Sequence[QueryProcess], now: float) -> None:
        scripts = self._guard.map(self._script, list(dict.fromkeys(queries))[:TRACED_PER_LOOK])
        self._seen += [(now, query.uid, scripts.get(query, "")) for query in queries]
        while self._seen and not 0 <= now - self._seen[0][0] < WINDOW:
            self._seen.popleft()

    def report(self) -> list[Querier]:
        by_user: dict[int, list[tuple[float, str]]] = defaultdict(list)
        for at, uid, script in self._seen:
            by_user[uid].append((at, script))
        return [
            Querier(
                user=self._users.name(uid),
                script=_commonest([script for _, script in seen if script]),
                queries=len(seen),
                since=int(seen[0][0]),
                last=int(seen[-1][0]),
            )
            for uid, seen in sorted(by_user.items(), key=lambda item: -len(item[1]))[:MAX_USERS]
            if len(seen) >= WORTH_TELLING
        ]

    def _script(self, query: QueryProcess) -> str:
        pid = query.parent
        for _ in range(MAX_ANCESTORS):
            if pid <= 1 or self._proc.status(pid).real_uid != query.uid:
                break
            if script := script_in(self._proc.arguments(pid)):
                with contextlib.suppress(PermissionError):
                    script = posixpath.normpath(posixpath.join(self._proc.link(pid, "cwd"), script))
                return script
            pid = self._proc.stat(pid).parent
        return ""


def script_in(arguments: Sequence[str]) -> str:
    """The file that an interpreter's command line runs; empty for `sh -c` and the like."""
    program = posixpath.basename(arguments[0])
    if INTERPRETER.fullmatch(program):
        for argument in arguments[1:]:
            if not argument.startswith(("-", "+")):
                return argument
            if not (
                HARMLESS_OPTION.fullmatch(argument) or (program.endswith("sh") and SHELL_OPTION.fullmatch(argument))
            ):
                break
    return ""


def _commonest(scripts: Sequence[str]) -> str:
    return Counter(scripts).most_common(1)[0][0] if scripts else ""
