#!/bin/sh
# boot.sh ROOT SCENARIO OUT: pid 1 of a private pool, run in new network, mount, pid and host name namespaces.
#
# There are two views of the files. This script keeps the machine's own, for the project's processes. The daemons
# get ROOT in a mount namespace beneath it. Both share /srv, with whatever is mounted there, and the users and hosts.
set -eu
root=$1 scenario=$2 out=$3 lab=$(dirname "$0")

if [ -z "${LAB_INNER:-}" ]; then
    mount -t tmpfs -o mode=1777 tmpfs /srv
    mount --make-shared /srv
    mkdir -m 1777 /srv/tmp
    mkdir /srv/.etc /srv/.bin
    cp "$root/etc/passwd" "$root/etc/group" /srv/.etc
    touch /srv/.etc/hosts /srv/.etc/resolv.conf
    for file in passwd group hosts; do mount --bind "/srv/.etc/$file" "/etc/$file"; done
    LAB_INNER=1 unshare --mount --propagation unchanged sh "$0" "$@"
    exit  # not exec: pid 1 reaps orphans, and its end is the pool's
fi

mount --bind "$root" "$root"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount --rbind /srv "$root/srv"
for directory in tmp run; do mount -t tmpfs -o mode=1777 tmpfs "$root/$directory"; done
touch "$root/etc/hosts"
for file in passwd group hosts resolv.conf; do mount --bind "/srv/.etc/$file" "$root/etc/$file"; done
mount --bind "$lab" "$root/lab"
mount --bind "$scenario" "$root/scenario.py"
mount --bind "$out" "$root/out"
cd "$root"
pivot_root . mnt
exec env -i PATH=/usr/sbin:/usr/bin PYTHONDONTWRITEBYTECODE=1 CONDOR_CONFIG=/srv/condor_config \
    sh -ec 'mount --make-rprivate /mnt; umount --lazy /mnt; exec python3 /lab/inside.py'
