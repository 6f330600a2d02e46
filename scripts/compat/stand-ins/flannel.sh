#!/usr/bin/env bash
# Stands in for flannel's CNI plugin. ADD makes a config for `bridge` from subnet.env and saves it.
# DEL replays the saved one. No other verb is passed on.
set -euo pipefail
saved=/var/lib/cni/flannel/${CNI_CONTAINERID:-}
bridge=${CNI_PATH:?}/bridge

case $CNI_COMMAND in
  ADD)
    set -a
    # shellcheck source=/dev/null
    . /run/flannel/subnet.env
    mkdir -p "${saved%/*}"
    # subnet.env gives the gateway's address, which is the network's plus one.
    jq 'def network: capture("(?<a>.*[.])(?<b>.*)(?<c>/.*)") | "\(.a)\(.b | tonumber - 1)\(.c)";
      {type: "bridge", isGateway: true, ipMasq: (env.FLANNEL_IPMASQ != "true"), mtu: (env.FLANNEL_MTU | tonumber)}
      + .delegate + {name, cniVersion, ipam: ({type: "host-local"} + .ipam
        + {ranges: [[{subnet: (env.FLANNEL_SUBNET | network)}]], routes: [{dst: env.FLANNEL_NETWORK}]})}' >"$saved"
    exec "$bridge" <"$saved"
    ;;
  DEL)
    [[ -e $saved ]] || exit 0
    "$bridge" <"$saved"
    rm "$saved"
    ;;
esac
