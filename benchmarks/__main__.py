"""Runs every benchmark, or those named: python -m benchmarks [NAME...]. The figures are in docs/benchmarks.md."""

import subprocess
import sys

NAMES = ("analyze", "why", "ads", "live", "shipper", "notify", "receive", "archive", "console", "site")

failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
