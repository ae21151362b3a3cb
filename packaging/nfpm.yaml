# The .deb and .rpm. scripts/package sets the variables, and runs nfpm in a
# directory that has the generated files beside packaging/ and docs/.
name: peer
arch: ${PACKAGE_ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: net
maintainer: The peer authors
homepage: https://github.com/peer/peer
description: |
  Locks and leader elections for the machines on a LAN, with no server
  Machines that share a key find each other, and run commands under a lock
  or as a leader, as flock(1) does on one machine.
umask: 0o022
contents:
  - {src: peer, dst: /usr/bin/peer, file_info: {mode: 0o755}}
  - {src: packaging/peer.service, dst: /lib/systemd/system/peer.service, packager: deb}
  - {src: packaging/peer.service, dst: /usr/lib/systemd/system/peer.service, packager: rpm}
  - {dst: /etc/peer, type: dir, file_info: {mode: 0o755}}
  - {src: packaging/peer.conf, dst: /etc/peer/peer.conf, type: config|noreplace}
  - {src: peer.1.gz, dst: /usr/share/man/man1/peer.1.gz}
  - {src: peer.bash, dst: /usr/share/bash-completion/completions/peer}
  - {src: peer.zsh, dst: /usr/share/zsh/vendor-completions/_peer, packager: deb}
  - {src: peer.zsh, dst: /usr/share/zsh/site-functions/_peer, packager: rpm}
  - {src: peer.fish, dst: /usr/share/fish/vendor_completions.d/peer.fish}
  - {src: docs, dst: /usr/share/doc/peer, type: tree}
scripts:
  postinstall: packaging/postinstall
  preremove: packaging/preremove
overrides:
  deb:
    depends: [passwd]
  rpm:
    depends: [/usr/sbin/useradd]
