# In the guest: what the cases of test_stalls.py are made of.
as() { local user=$1; shift; (cd /home/$user && setpriv --reuid=$user --regid=$user --clear-groups env HOME=/home/$user USER=$user bash -c "$*"); }
submit() { local user=$1; shift; printf '%s\n' executable=/bin/sleep arguments=3600 request_disk=10M "$@" | as $user condor_submit -terse; }
# HTCondor 25 may tell the negotiator of a further user's jobs only five minutes later.
running() { condor_reschedule >/dev/null; until [ "$(pgrep -c -u $1 -x sleep)" -ge $2 ]; do sleep 1; done; }
end_jobs() { kill $(pgrep -u $1 -x sleep); }
later() { as "$@" >/dev/null 2>&1 & }
address() { getent hosts $1 | cut -d' ' -f1; }

cut_off() {
    nft "add table inet fault; add chain inet fault in { type filter hook input priority 0; }"
    for end in saddr daddr; do nft add rule inet fault in ip $end $(address $1) drop; done
}
slow_down() {
    tc qdisc add dev lo root handle 1: prio bands 4
    tc qdisc add dev lo parent 1:4 netem delay 300ms
    for end in src dst; do tc filter add dev lo parent 1: protocol ip u32 match ip $end $(address $1) flowid 1:4; done
}
hang_mountd() { kill -STOP $(pidof rpc.mountd); }
mend() {
    kill -CONT $(pidof rpc.mountd) 2>/dev/null || true
    nft flush ruleset
    tc qdisc del dev lo root 2>/dev/null || true
    systemctl start nfs-server
}
# How many jobs of a user have such a process in state D, by ps and not by the probe.
blocked() { ps -o stat=,euser= -C $1 | grep -c "^D.* $2$" || true; }

empty_queue() {
    condor_rm -all >/dev/null 2>&1 || true
    while [ -n "$(condor_q -all -af ClusterId)" ] || pgrep -x condor_shadow >/dev/null; do sleep 1; done
}
watch_afresh() {
    systemctl stop condor-triage-watch
    find /var/lib/condor-triage -mindepth 1 -delete 2>/dev/null || true
    truncate -s 0 /var/log/condor/*Log
    systemctl start condor-triage-watch
}
watching() { until journalctl -I -u condor-triage-watch -o cat | grep -qE 'now watching|[1-9] known pool'; do sleep 2; done; }
