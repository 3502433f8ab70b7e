#!/bin/sh
set -e
# The state holds the archive, so even a purge leaves it, and the user who owns it.
if [ "$1" = purge ]; then
    rm -f /etc/condor-triage/settings.toml /etc/condor-triage/token
    [ ! -d /etc/condor-triage ] || rmdir --ignore-fail-on-non-empty /etc/condor-triage
    [ ! -d /var/lib/condor-triage ] || echo "condor-triage: /var/lib/condor-triage is kept; delete it if you are done with it"
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
fi
