"""Gives each user, host, address and path in a text a pseudonym that stays the same throughout."""

import re
from collections import Counter
from collections.abc import Iterable
from ipaddress import ip_address

from condor_triage.report import name_patterns as patterns
from condor_triage.report.known_names import KnownNames
from condor_triage.report.vocabulary import SYSTEM_ERROR, is_ordinary

_FLAGS = re.VERBOSE | re.IGNORECASE


class Pseudonyms:
    """Show it all texts with `learn` first: a name that one line gives away may stand bare in another."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        """Replaced wherever they stand as a word."""
        self._parts: dict[tuple[str, str], str] = {}
        """Replaced only where the form of the text shows what they are."""
        self._counts: Counter[str] = Counter()
        self._free_words: set[str] = set()
        self._log_words: set[str] = set()
        self._pattern = re.compile(patterns.SHAPES, _FLAGS)

    def user(self, name: str) -> str:
        if name.lower() in patterns.GENERIC_NAMES or patterns.SLOT.fullmatch(name):
            return name
        alias = self._name("user", name)
        if name.lower().startswith("group_") and "." in name:  # an accounting group and its member
            group, _, member = name.rpartition(".")
            self._name("group", group)
            self._names.setdefault(member.lower(), alias)
        return alias

    def host(self, name: str) -> str:
        if address := self._address(name):
            return address
        short = name.lower().partition(".")[0]
        alias = self._name("host", name)
        if not short.isdigit():
            self._names.setdefault(short, alias)
        return alias

    def pool(self, name: str) -> str:
        return self.host(name) if "." in name else self._name("pool", name)

    def path(self, path: str) -> str:
        """Part by part, so that a file still lies under its mount point."""
        if patterns.STOCK_PATH.fullmatch(path):
            return path
        if home := patterns.HOME.search(path):
            self.user(home["name"])
        alias = re.sub(r"[^/\\]+", lambda part: self._path_part(part[0]), path)
        if " " in path:  # no pattern can tell where such a path ends in a sentence
            self._names.setdefault(path.lower(), alias)
        return alias

    def learn(self, text: str, from_log: bool) -> None:
        self.replace(text)
        for free in patterns.FREE_TEXT.finditer(text):
            self.learn_free_text(free[1] or free[2] or "")
        if from_log:
            self._log_words.update(patterns.WORD.findall(text.lower()))
            for cues, note in ((patterns.USER_CUES, self.user), (patterns.HOST_CUES, self.host)):
                for cue in cues.finditer(text):
                    if cue["name"].lower() not in patterns.NOT_NAMES:
                        note(cue["name"])

    def learn_free_text(self, text: str) -> None:
        self._free_words.update(patterns.WORD.findall(SYSTEM_ERROR.sub(" ", self._pattern.sub(" ", text))))

    def learn_known(self, known: KnownNames) -> None:
        """After `learn`, and only those that may stand in its texts: a pool has thousands."""
        for user in sorted({name.partition("@")[0] for name in known.users}):
            if self._may_appear(user.rpartition(".")[2]):
                self.user(user)
        for host in sorted(known.hosts):
            if self._may_appear(host.partition(".")[0]):
                self.host(host)

    def _may_appear(self, name: str) -> bool:
        words = patterns.WORD.findall(name.lower())
        return any(map(str.isalpha, name)) and self._log_words.issuperset(words)

    def finish_learning(self) -> None:
        for word in sorted(self._free_words):
            if not is_ordinary(word):
                self._name("word", word)
        names = self._names.keys() - patterns.GENERIC_NAMES
        spaced = _any_of(name for name in names if " " in name)
        self._pattern = re.compile(rf"(?P<spaced>{spaced}) | {patterns.SHAPES} | (?P<bare>{_any_of(names)})", _FLAGS)

    def replace(self, text: str) -> str:
        return self._pattern.sub(self._replacement, text)

    def _replacement(self, found: re.Match[str]) -> str:
        text = found[0]
        match found.lastgroup:
            case "spaced" | "bare":
                return self._name("name", text)
            case "url" | "certificate" as category:
                return self._part(category, text)
            case "contact":  # its parameters repeat the address in other spellings
                return f"<{self.host(found['endpoint'])}{found['port']}>"
            case "path":
                return self.path(text)
            case "ipv4" | "ipv6":
                return self._address(text) or text
            case "domain":
                return "@".join([self.user(found["account"]), *map(self.host, found["domain"].split("@"))])
        if text.lower() in self._names:
            return self._names[text.lower()]
        if patterns.AD_REFERENCE.fullmatch(text):
            return text
        files = (patterns.DAEMON_LOG, patterns.STOCK_FILE, patterns.FILE_ENDING)
        if any(pattern.fullmatch(text) for pattern in files):
            return self._path_part(text)
        return self.user(text) if text.lower().startswith("group_") else self.host(text)

    def _path_part(self, part: str) -> str:
        if part in (".", "..") or patterns.STOCK_FILE.fullmatch(part):
            return part
        if log := patterns.DAEMON_LOG.fullmatch(part):
            suffixes = log["suffix"].split(".") if log["suffix"] else []
            return ".".join([log["log"], *(s if patterns.LOG_SUFFIX.fullmatch(s) else self.user(s) for s in suffixes)])
        return self._part("path", part)

    def _address(self, text: str) -> str | None:
        try:
            return self._part("address", str(ip_address(text.strip("[]"))))
        except ValueError:
            return None

    def _name(self, category: str, name: str) -> str:
        if name.lower() not in self._names:
            self._names[name.lower()] = self._part(category, name.lower())
        return self._names[name.lower()]

    def _part(self, category: str, text: str) -> str:
        if (category, text) not in self._parts:
            self._counts[category] += 1
            self._parts[category, text] = f"{category}-{self._counts[category]}"
        return self._parts[category, text]


def _any_of(names: Iterable[str]) -> str:
    longest_first = sorted(filter(None, names), key=lambda name: (-len(name), name))
    return rf"(?<![^\W_])(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})(?![^\W_])"
