"""How users, hosts, addresses and paths appear in HTCondor's logs."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


GENERIC_NAMES = _words(
    "condor condor_pool root nobody unauthenticated unmapped anonymous none null unknown localhost default local pool "
    "master collector negotiator schedd shadow startd starter submit execute shipper receiver analyze family child "
    "parent host user node slot job testing old"
)
"""They identify nobody, and replacing them would garble the text around."""

NOT_NAMES = _words(
    "a ad ads and as at attribute by can cannot credential credentials defined did does error failed file for from "
    "has id ids in is job jobs limit log logs map must name names not of on or policy priority priv proxy record "
    "records requested s specified that the to was with cluster command connect memory "
    "namespaces owner remoteowner requestcpus resource schedds size"
)
"""What HTCondor writes after `user` or `host` when no name follows."""

_NAME = r"(?P<name>[^\W\d][\w.-]*(?<![.-]))"
_LEAD = r"""(?:\s*[=:]+\s*|\s+)["'(]?"""
SLOT = re.compile(r"slot\d+(?:_\d+)*")
USER_CUES = re.compile(
    rf"(?:\b(?:setting|active) (?:owner|user) (?:to|is) \"?|\b(?:re)?setting the [a-z ]{{1,20}}? of "
    rf"|(?:user|username|owner|submitter|login|account|\b(?:acct|accounting|sub)?group){_LEAD}"
    rf"|(?:>|negotiating|negotiation|RRL|rec|record|match|claim|password|passwd|_OWNER exceeded|flock level|setgroups"
    rf"|lease|request lists)\)? for |\b(?:getpwnam|cache_uid)\W+|\bnegotiati(?:ng|on) with |\bcustomer (?:record )?"
    rf"|(?:user_ids|groups|ownerinfo|UserCheck|EffectiveOwner|LogonUser)\( ?|\b(?:record|resource list) of "
    rf"|\bgridmanager with -o |(?<![\w.-])(?=[\w.-]+ not in passwd))"
    rf"(?={_NAME})",  # looked at and not taken, since it may be the next cue, as in "no User record for"
    re.IGNORECASE,
)
HOST_CUES = re.compile(
    rf"(?:(?:\bhost|hostname|machine|\bnode|\balias){_LEAD}|\bgetaddrinfo\("
    rf"|(?<![\w.-])(?=[\w.-]+(?::\d+:\d+:\d|:/\w)))"  # a security session's id, or an NFS export
    rf"{_NAME}",
    re.IGNORECASE,
)
FREE_TEXT = re.compile(
    r"(?:\bon hold|\bHold state \(code [\d,-]+\)|\bfrom hold|\baborted|\bbeing removed|\bwere held on \S+?): (.*)"
    r"|(?:Reason|BatchName|Description|\bArgs|\bArguments) = (.*)"
)
"""What a user can word freely: the reason for a hold, a release or a removal, and a job's labels."""
WORD = re.compile(r"[^\W_]+")
HOME = re.compile(rf"[/\\](?:home\w*|users?)[/\\]{_NAME}", re.IGNORECASE)

_PATH_CHARACTER = r"""[^\s"'`<>()\[\]{},;]"""
_PATH_TAIL = rf"{_PATH_CHARACTER}*(?<![.:])"
SHAPES = rf"""
    (?P<url>\b[a-z][a-z0-9+]{{1,15}}://{_PATH_TAIL})
  | (?P<certificate>/(?:DC|C|O|OU|CN)=[^"'\n]*|\bCN=[^"'\n]*)
  | (?P<contact><(?P<endpoint>\[[^\]\s<]+\]|[\w.-]+)(?P<port>:\d+)(?:\?[^>\s<]*)?>?)
  | (?P<path>
        (?<=")(?:/|[A-Z]:\\)[^"\n]+(?=") | (?<=')(?:/|[A-Z]:\\)[^'\n]+(?=')
      | (?<![\w/.])(?:(?:~\w*|\.\.?)?/+(?=[\w.])|[A-Z]:\\|\\\\(?=\w)){_PATH_TAIL}
      | (?<![\w/.-])(?!\d+/\d+/\d+\b)[\w.-]+/(?=[\w-]+(?:/\w|\.[^\W\d])){_PATH_TAIL}
    )
  | (?P<ipv6>(?<![\w:])(?=[0-9a-f:]{{0,35}}::|(?:[0-9a-f]{{1,4}}:){{7}})[0-9a-f:]*[0-9a-f](?:(?:\.\d+){{3}})?(?!\w))
  | (?P<ipv4>(?<![\d.])\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!\.?\d))
  | (?<![\w.+-])(?P<account>[\w.+-]+)@(?P<domain>[\w-]+(?:[.@][\w-]+)*)
  | (?<![\w.-])(?P<dotted>(?:[\w-]+\.)+[^\W\d_][\w-]+)
"""
"""Names that their form gives away. For re.VERBOSE and re.IGNORECASE."""

DAEMON_LOG = re.compile(r"(?P<log>[A-Z][A-Za-z]+Log)(?:\.(?P<suffix>.+))?")
LOG_SUFFIX = re.compile(r"slot\d+(?:_\d+)*|old|gz|zst|xz|bz2|\d[\dT]*")
STOCK_FILE = re.compile(r"job_queue\.log(?:\.\w+)?|history|condor_config(?:\.local)?|\w+\.(?:cpp|h)")
STOCK_PATH = re.compile(r"/proc(?:/\w+)*|/dev/(?:null|shm)|/etc/(?:hosts|resolv\.conf|nsswitch\.conf)")
AD_REFERENCE = re.compile(r"(?:MY|TARGET)\.\w+", re.IGNORECASE)
FILE_ENDING = re.compile(r".*\.(?:log|out|err|sub|dag|txt|sh|py|json|tmp|lock|dat|gz|tar|root|csv)")
