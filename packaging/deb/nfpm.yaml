# packaging/build sets the variables. FILES is the folder of the same target's archive.
name: slipway
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: net
maintainer: The slipway authors
license: Apache-2.0
description: |-
  Sandboxed MCP servers from Git repositories
  slipway builds an MCP server from its source in a sandbox, serves it behind
  a URL, and keeps it current on every push.
depends: [bubblewrap (>= 0.8), ca-certificates, passwd]
recommends: [git, nodejs, npm, python3, python3-pip]
suggests: [build-essential, golang-go]
contents:
  - {src: "${FILES}/slipway", dst: /usr/bin/slipway, expand: true}
  - {src: packaging/deb/slipway-admin, dst: /usr/sbin/slipway-admin, file_info: {mode: 0755}}
  - {src: packaging/deb/slipway.service, dst: /usr/lib/systemd/system/slipway.service, file_info: {mode: 0644}}
  - {src: packaging/deb/settings.env, dst: /etc/slipway/settings.env, type: config|noreplace, file_info: {mode: 0600}}
  - {src: packaging/apparmor, dst: /usr/share/slipway/apparmor, file_info: {mode: 0644}}
  - {src: "${FILES}/completions/slipway.bash", dst: /usr/share/bash-completion/completions/slipway, expand: true}
  - {src: "${FILES}/completions/_slipway", dst: /usr/share/zsh/vendor-completions/_slipway, expand: true}
  - {src: "${FILES}/completions/slipway.fish", dst: /usr/share/fish/vendor_completions.d/slipway.fish, expand: true}
  - {src: "${FILES}/LICENSE", dst: /usr/share/doc/slipway/copyright, expand: true}
  - {src: "${FILES}/*.md", dst: /usr/share/doc/slipway/, expand: true}
  - {src: "${FILES}/docs", dst: /usr/share/doc/slipway/docs, expand: true}
scripts:
  postinstall: packaging/deb/postinst
  preremove: packaging/deb/prerm
  postremove: packaging/deb/postrm
