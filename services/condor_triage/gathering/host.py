"""Gathers what this host can show into a folder, within a fixed time whatever hangs."""

import io
import re
import shutil
import socket
import sys
import tarfile
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from condor_triage.analyze.formats import gathering
from condor_triage.analyze.formats.gathering import RECENT, STUCK_FOR, Manifest
from condor_triage.archiver.layout import stamp
from condor_triage.condor_config.summary import summary_text, syntax_error
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.gathering import processes
from condor_triage.gathering.logs import copy_logs
from condor_triage.gathering.parts import ParallelTasks
from condor_triage.gathering.pool import PoolLook
from condor_triage.logs.redaction import redact
from condor_triage.messages.base import Observed
from condor_triage.messages.host_report import HostReport
from condor_triage.runtime.condor_host import TIMEOUT, condor_host, pool_name
from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.reports.reporter import HostReporter, current_configuration

WITHIN = 22
"""Seconds, which leaves time to diagnose and still answer within half a minute."""
LOGS = "logs"
PIECE = 1 << 16
"""Text is redacted in pieces this small because most hold no hint of a secret, and are not searched."""


def gather(settings: Settings, parent: Path) -> tuple[Path, Manifest]:
    """Returns the folder that it made."""
    if sys.platform != "linux" or not (settings.shipper.logs or shutil.which("condor_config_val")):
        raise UserError("HTCondor is not installed on this host: give the PATH of saved logs or ads")
    parts = ParallelTasks()
    stalled = parts.start("the mounts", processes.stalled_mounts, WITHIN)
    condor = condor_host()
    host = settings.host or condor.host or socket.gethostname()
    settings = settings.model_copy(update={"host": host})
    folder = parent / re.sub(r"[^\w.-]", "_", host)
    folder.mkdir()
    if condor.problem:
        parts.warnings.append(condor.problem)
        logs = settings.shipper.logs or processes.log_directories()
        settings.shipper = settings.shipper.model_copy(update={"logs": logs})
    look, reporter, now = PoolLook(settings, host, parts.warnings), HostReporter(settings, Proc()), int(time.time())
    waits = [
        parts.start("the pool's ads", look.take, WITHIN),
        parts.start("the logs", partial(copy_logs, settings, folder / LOGS, now - RECENT, parts.warnings), TIMEOUT),
    ]
    probed = parts.start("the processes", partial(processes.probe, settings), WITHIN)
    measured = parts.start("the disks", partial(reporter.measure, now), WITHIN)
    configuration = None if condor.problem else parts.start("the configuration", current_configuration, WITHIN)()
    for wait in waits:
        wait()
    report = (measured() or HostReport()).model_copy(
        update={
            "configuration": configuration,
            "own_tokens": look.own_tokens,
            "syntax_error": syntax_error(condor.problem),
            "path": "/proc",
        }
    )
    records: list[Observed] = [reporter.record(report, now), *filter(None, [probed()])]
    parts.warnings += [
        f"the mount {mount.point} ({mount.type} {mount.source}) did not answer in {STUCK_FOR} s"
        for mount in stalled() or ()
    ]
    at = int(time.time())
    texts = {
        "records.jsonl": "".join(f"{record.model_dump_json()}\n" for record in (*records, *look.snapshots)),
        f"jobs.{stamp(at + 1)}.long": look.jobs,
        f"slots.{stamp(at + 1)}.long": look.slots,
        f"{folder.name}.{stamp(now + 1)}.txt": summary_text(configuration) if configuration else "",
    }
    warnings = [redact(warning) for warning in parts.warnings]
    manifest = Manifest(host=host, pool=pool_name(settings), timezone=str(settings.zone()), at=at, warnings=warnings)
    for name, text in {**texts, gathering.NAME: manifest.model_dump_json(indent=2)}.items():
        if text:
            (folder / name).write_text(text, encoding="utf-8")
    return folder, manifest


def save(folder: Path, target: Path) -> None:
    """As a tar.gz that only its owner can read, with the manifest first. It is there whole or not at all."""
    files = sorted((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.name != gathering.NAME)
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".") as private:
            (draft := Path(private, "draft")).touch(0o600)
            with tarfile.open(draft, mode="w:gz", compresslevel=3) as archive:
                for path in files:
                    content = path.read_bytes() if path.suffix in (".jsonl", ".json", ".txt") else _redacted(path)
                    member = tarfile.TarInfo(str(path.relative_to(folder.parent)))
                    member.size, member.mtime = len(content), int(path.stat().st_mtime)
                    archive.addfile(member, io.BytesIO(content))
            draft.replace(target)
    except OSError as error:
        raise UserError(f"{target}: {error.strerror}") from None


def _redacted(path: Path) -> bytes:
    with path.open(encoding="latin-1", newline="") as file:
        return "".join(redact("".join(lines)) for lines in iter(partial(file.readlines, PIECE), [])).encode("latin-1")
