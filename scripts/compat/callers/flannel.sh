# shellcheck shell=bash
# A caller whose pod network is flannel's, with the files that flanneld and its manifest write.

# shellcheck source=scripts/compat/callers/direct.sh
. scripts/compat/callers/direct.sh

export leases=/var/lib/cni/networks/cbr0

# configure_flannel VERSION [JQ_FILTER]: the shipped config, by default without its choice of podlease.
configure_flannel() {
  mkdir -p /run/flannel "$conf_dir"
  printf 'FLANNEL_%s\n' NETWORK=10.61.0.0/16 SUBNET=10.61.0.1/29 MTU=1450 IPMASQ=true >/run/flannel/subnet.env
  jq --arg version "$1" ".cniVersion = \$version | ${2:-del(.plugins[0].ipam)}" conf/flannel.conflist \
    >"$conf_dir/10-flannel.conflist"
}

call() { cni "$1" "$2" flannel <<<"$(jq '.plugins[0] + {name, cniVersion}' "$conf_dir/10-flannel.conflist")"; }
