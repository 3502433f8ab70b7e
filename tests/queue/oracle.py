"""The real condor_q, which needs no daemon to analyse saved ads."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.lab.root import DEFAULT_SERIES, condor_root


@contextmanager
def analysis_command(jobs: Path, slots: Path, series=DEFAULT_SERIES):
    root = condor_root(series)
    with tempfile.TemporaryDirectory(dir=root / "tmp") as folder:
        inside = [f"/{Path(shutil.copy(path, folder)).relative_to(root)}" for path in (jobs, slots)]
        settings = ["CONDOR_CONFIG=ONLY_ENV", "_CONDOR_NO_DNS=true", "_CONDOR_NETWORK_HOSTNAME=localhost"]
        tool = ["condor_q", "-allusers", "-better-analyze:summary", "-jobads", inside[0], "-slotads", inside[1]]
        yield ["chroot", str(root), "env", *settings, *tool]
