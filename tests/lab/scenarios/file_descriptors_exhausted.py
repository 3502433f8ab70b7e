import contextlib
import re
import socket
import struct
import time
from pathlib import Path

CONFIG = """
SCHEDD_MAX_FILE_DESCRIPTORS = 128
CREATE_CORE_FILES = false
"""


def idle_connection():
    """Connects to this pool's schedd through the shared port and then says nothing."""
    name = re.search(r"sock=(\w+)", Path("/srv/condor/spool/.schedd_address").read_text())[1]
    body = struct.pack("!q", 75) + name.encode() + b"\0portal\0" + struct.pack("!qq", -1, 0)
    connection = socket.create_connection(("127.0.0.1", 9618), 5)
    connection.sendall(struct.pack("!BI", 1, len(body)) + body)
    return connection


def run(pool):
    pool.note = (
        "The schedd is limited to 128 file descriptors and a client leaked idle connections to it, three a second."
    )
    pool.background_jobs()
    time.sleep(75)
    pool.submit("alice", "executable=/bin/sleep\narguments=$RANDOM_INTEGER(10,25)\nlog=short.log\nqueue 40\n")
    leaked = []
    with pool.fault("file_descriptors_exhausted", daemon="schedd"):
        for _ in range(360):
            with contextlib.suppress(OSError, TypeError):
                leaked.append(idle_connection())
            time.sleep(1 / 3)
        for connection in leaked:
            connection.close()
    time.sleep(80)
