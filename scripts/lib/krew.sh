# shellcheck shell=bash
# The manifest by which krew installs kubectl-podlease.

# krew_manifest VERSION TARBALL...: to stdout. Each tarball's name ends in -OS-ARCH.tar.gz.
krew_manifest() {
  local tarball name os arch base=${RELEASE_URL:+${RELEASE_URL%/}/}
  cat <<EOF
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: podlease
spec:
  version: "v$1"
  shortDescription: Explain and repair pods' IP addresses
  description: |
    Says why a pod has no address, how full each node's pools are and who had
    an address at a given time, and frees leaked leases. It is for clusters
    whose addresses come from host-local or podlease.
  caveats: |
    Most commands need podlease's agent on the nodes, and the right to exec
    into its pods. "kubectl podlease audit" needs neither.
  platforms:
EOF
  for tarball in "${@:2}"; do
    name=${tarball##*/}
    IFS=- read -r os arch <<<"${name##*"-$1-"}"
    cat <<EOF
    - selector:
        matchLabels: { os: $os, arch: ${arch%.tar.gz} }
      uri: "$base$name"
      sha256: "$(sha256sum <"$tarball" | cut -c -64)"
      bin: "kubectl-podlease"
EOF
  done
}
