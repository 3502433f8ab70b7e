"""What a daemon's peers write while they wait for it, and what it writes on finding them gone."""

from condor_triage.logs.signature import Signature

READ_TIMEOUT = Signature(
    "read_timeout",
    "condor_read(): timeout reading ",
    "condor_read(): timeout reading 5 bytes from schedd dave@example.org.",
    r"condor_read\(\): timeout reading \d+ bytes from (?P<peer>.{1,400})\.",
)
CLIENT_GONE = Signature(
    "client_gone",
    "condor_write(): Socket closed when trying to write ",
    "condor_write(): Socket closed when trying to write 181 bytes to <192.0.2.9:43831>, fd is 17",
    r"condor_write\(\): Socket closed when trying to write \d+ bytes to <",
    ("schedd", "collector"),
    routine=True,
)
HANDSHAKE_FAILED = Signature(
    "handshake_failed",
    "AUTHENTICATE: handshake failed!",
    "AUTHENTICATE: handshake failed!",
    daemons=("schedd",),
    routine=True,
)
KEEPALIVE_FAILED = Signature(
    "keepalive_failed",
    "ChildAliveMsg: failed to send DC_CHILDALIVE",
    "ChildAliveMsg: failed to send DC_CHILDALIVE to parent daemon at <192.0.2.1:9618> (try 1 of 3): CEDAR:6001:Failed",
    daemons=("shadow",),
)
_PORT_FAILURE = (
    r" failed to connect (?:to )?(?P<target>[^ :]{1,80})(?: as requested by (?P<client>[^<]{0,80}))?"
    r"(?:<(?P<peer>\[[^\]]*\]|[^:>]*))?.{0,600}? \((?:err=)?(?P<errno>\d+)\)"
)
PORT_TARGET_FAILED = (
    Signature(
        "port_target_failed",
        "SharedPortServer: server was busy,",
        "SharedPortServer: server was busy, failed to connect collector as requested by TOOL on <192.0.2.9:45522>: "
        "primary (<cookie>/collector): Resource temporarily unavailable (11); alt (/run/collector): No such file (2)",
        "SharedPortServer: server was busy," + _PORT_FAILURE,
        ("shared_port",),
    ),
    Signature(
        "port_target_failed",
        "SharedPortServer: failed to connect ",
        "SharedPortServer: failed to connect to schedd_32_871e as requested by <192.0.2.9:4552>: Bad file (err=24)",
        "SharedPortServer:" + _PORT_FAILURE,
        ("shared_port",),
    ),
)
"""Errno 11: the target's listen queue is full. 111 or 2: it is not listening."""
QUERY = Signature(
    "query_forked",
    "Number of Active Workers ",
    "Number of Active Workers 3",
    r"Number of Active Workers (?P<workers>\d{1,5})",
    ("schedd",),
    routine=True,
)
FORK_LIMIT = Signature(
    "fork_limit",
    "ForkWork: not forking because reached max workers ",
    "ForkWork: not forking because reached max workers 8",
    r"ForkWork: not forking because reached max workers (?P<limit>\d+)",
    ("schedd", "shared_port", "collector"),
)
