# shellcheck shell=bash
# The programs that publish a release, and a registry to try them on. Sourced after require.sh.

require_publishers() {
  require jq jq
  require_pinned crane crane 0.21.6
  require_pinned helm kubernetes-helm 4.2.0
}

require_cosign() { require_pinned cosign cosign 3.0.4; }

# Unpacked, since installing the package would start a registry on every address of the machine.
require_registry() {
  have docker-registry || { apt_unpack docker-registry && link_unpacked docker-registry; } ||
    die "needs Debian's docker-registry"
}

loopback_registry=127.0.0.1:5000

# registry_config DIRECTORY: for `docker-registry serve`.
registry_config() {
  cat <<EOF
version: 0.1
http: {addr: "$loopback_registry"}
storage: {filesystem: {rootdirectory: "$1"}}
EOF
}
