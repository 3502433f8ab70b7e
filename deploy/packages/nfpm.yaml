# `make packages` runs nFPM on this, in a folder that it has filled.
name: condor-triage
version: ${VERSION}
release: ${RELEASE}
arch: amd64
section: admin
maintainer: The condor-triage maintainers
license: Apache-2.0
description: |-
  Diagnoses an HTCondor pool
  Says what is wrong with a pool, who or what causes it, and how to fix it.
umask: 0o022
contents:
  - {src: opt, dst: /opt/condor-triage, type: tree}
  - {src: /opt/condor-triage/bin/condor-triage, dst: /usr/bin/condor-triage, type: symlink}
  - {src: deploy/systemd/*.service, dst: /usr/lib/systemd/system/}
  - {src: deploy/systemd/sysusers.conf, dst: /usr/lib/sysusers.d/condor-triage.conf}
  - {src: deploy/packages/settings.toml, dst: /usr/share/condor-triage/settings.toml}
  - {src: bash, dst: /usr/share/bash-completion/completions/condor-triage}
  - {src: zsh, dst: /usr/share/zsh/vendor-completions/_condor-triage, packager: deb}
  - {src: zsh, dst: /usr/share/zsh/site-functions/_condor-triage, packager: rpm}
  - {src: condor-triage.1.gz, dst: /usr/share/man/man1/condor-triage.1.gz}
  - {src: doc, dst: /usr/share/doc/condor-triage, type: tree}
  - {dst: /etc/condor-triage, type: dir}
  - {dst: /usr/share/condor-triage, type: dir}
scripts:
  preinstall: deploy/packages/preinstall.sh
  postinstall: deploy/packages/postinstall.sh
  preremove: deploy/packages/preremove.sh
  postremove: deploy/packages/postremove.sh
overrides:
  deb:
    depends: ["${PYTHON}", systemd, libstdc++6]
  rpm:
    depends: ["${PYTHON}", systemd, libstdc++, findutils]
deb: {compression: zstd}
rpm: {compression: zstd}
