"""In the guest: runs each command that comes over the virtio port, and answers with its output."""

import base64
import json
import subprocess
import tempfile
import time


def answer(request):
    # Files, not pipes: what a command leaves running must not hold up the answer.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(base64.b64decode(request["input"]))
        given.seek(0)
        child = subprocess.Popen(["bash", "-ec", request["command"]], stdin=given, stdout=output, stderr=output)
        try:
            status = child.wait(request["seconds"])
        except subprocess.TimeoutExpired:
            child.kill()
            status = 124
        output.seek(0)
        return {"status": status, "output": output.read().decode(errors="replace")}


with open("/dev/virtio-ports/agent", "r+b", buffering=0) as port:
    pending = bytearray()
    while True:
        pending += (data := port.read(65536))
        if not data:
            time.sleep(0.2)  # nobody is connected
        elif data.endswith(b"\n"):
            reply, pending = json.dumps(answer(json.loads(pending))).encode() + b"\n", bytearray()
            while reply:
                reply = reply[port.write(reply[:16384]) :]
