#!/bin/sh
set -e
# dpkg and rpm name a first installation differently.
if { [ "$1" = install ] || [ "$1" = 1 ]; } && [ -e /opt/condor-triage/pyvenv.cfg ]; then
    echo "condor-triage: remove the hand-made /opt/condor-triage and its units in /etc/systemd/system first;" \
        "the state and the settings stay" >&2
    exit 1
fi
