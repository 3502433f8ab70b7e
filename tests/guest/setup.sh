#!/bin/sh
# Run in a copy of the lab's root: makes it a machine that boots, and serves NFS to itself under three names.
set -eu
sed -i '/ testing /{p;s/ testing / trixie /}' /etc/apt/sources.list  # testing has no autofs
apt-get update
apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io -o Dpkg::Options::=--force-confnew \
    tiny-initramfs linux-image-cloud-amd64 systemd-sysv udev dbus kmod nfs-kernel-server nfs-common autofs nftables \
    python3-venv
apt-get clean

for user in alice bob carol dave; do id $user || useradd -m $user; done
mkdir -p /nfs/home /nfs/data /etc/nfs.conf.d
for each in home data auto/carol lazy; do install -d -m 1777 /export/$each; done
for each in home data auto lazy; do echo "/export/$each 127.0.0.0/8(rw,sync,no_subtree_check)"; done >/etc/exports
printf '[nfsd]\ngrace-time=10\n' >/etc/nfs.conf.d/guest.conf
echo '/nfs/auto /etc/auto.guest --timeout=600' >/etc/auto.master
echo '* -fstype=nfs,vers=3,hard nfs3.example.org:/export/auto/&' >/etc/auto.guest
cat >/etc/fstab <<END
nfs1.example.org:/export/home /nfs/home nfs vers=4.2,hard,noauto 0 0
nfs2.example.org:/export/data /nfs/data nfs vers=3,hard,noauto 0 0
nfs4.example.org:/export/lazy /nfs/lazy nfs vers=3,hard,noauto,x-systemd.automount,x-systemd.mount-timeout=120 0 0
END

# Security and timers stay as Debian ships them.
cat >/etc/condor/config.d/50-guest.config <<'END'
ENABLE_KERNEL_TUNING = false
CONDOR_HOST = $(FULL_HOSTNAME)
NETWORK_INTERFACE = 127.0.0.1
ENABLE_IPV6 = false
DAEMON_LIST = MASTER, COLLECTOR, NEGOTIATOR, SCHEDD, STARTD
UID_DOMAIN = example.org
FILESYSTEM_DOMAIN = example.org
MAIL = /bin/true
RunBenchmarks = false
NUM_CPUS = 12
MEMORY = 16000
END

cat >/etc/systemd/system/agent.service <<END
[Unit]
StartLimitIntervalSec=0
[Service]
ExecStart=/usr/bin/python3 /guest/agent.py
Restart=always
RestartSec=1
KillMode=process
[Install]
WantedBy=multi-user.target
END
cat >/etc/systemd/system/slack.service <<END
[Service]
ExecStart=/usr/bin/python3 /guest/slack_log.py
StandardOutput=append:/var/log/slack.jsonl
[Install]
WantedBy=multi-user.target
END
systemctl enable agent slack condor
systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer \
    dpkg-db-backup.timer serial-getty@ttyS0.service
