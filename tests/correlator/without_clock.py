"""`condor-triage correlate` for input that brings its own ticks."""

from functools import partial

from condor_triage.cli.running import run_stages
from condor_triage.config.loading import load_settings
from condor_triage.correlator.service import run

if __name__ == "__main__":
    run_stages(load_settings(), {"correlator": partial(run, clock=None)})
