#!/bin/sh
set -e
# dpkg says "remove", and rpm counts the versions that remain.
if [ "$1" = remove ] || [ "$1" = 0 ]; then
    if [ -d /run/systemd/system ]; then
        systemctl stop condor-triage-watch.service condor-triage-ship.service
    fi
    systemctl disable --quiet condor-triage-watch.service condor-triage-ship.service || true
fi
# On an upgrade rpm runs this after the new version has compiled its files.
[ "$1" = 1 ] || find /opt/condor-triage -name __pycache__ -prune -exec rm -r {} +
