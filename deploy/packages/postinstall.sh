#!/bin/sh
set -e
systemd-sysusers /usr/lib/sysusers.d/condor-triage.conf
[ -e /var/lib/condor-triage ] || install -d -m 700 -o condor-triage -g condor-triage /var/lib/condor-triage
# Not a file of the package, so that no upgrade has to ask about it. It holds secrets.
if [ ! -e /etc/condor-triage/settings.toml ]; then
    install -m 640 -g condor-triage /usr/share/condor-triage/settings.toml /etc/condor-triage/settings.toml
    echo 'To watch this host, run `condor-triage setup` as root. No service has been started.'
fi
# Users and the service cannot write there, and would compile it all on each start.
(umask 022 && /opt/condor-triage/bin/python -I -W ignore -m compileall -qq -j 0 /opt/condor-triage/lib) || true
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl try-restart condor-triage-watch.service condor-triage-ship.service
fi
