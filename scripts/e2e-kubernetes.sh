#!/usr/bin/env bash
# Runs the shipped manifests and image on a real single-node Kubernetes, booted afresh in private
# namespaces for each scenario in scripts/e2e/scenarios/.
#   scripts/e2e-kubernetes.sh [SCENARIO NUMBER...]
# Needs root, Debian, micromamba and cgroup v1; installs the rest.
#   E2E_DIR     Kubernetes' binaries, the node's disk, and logs  [podlease-e2e in $TMPDIR]
#   E2E_IMAGE   an image archive to test                         [built from this checkout]
set -euo pipefail
shopt -s inherit_errexit
[[ -z ${E2E_IMAGE:-} ]] || E2E_IMAGE=$(realpath -e "$E2E_IMAGE")
E2E_DIR=$(realpath -m "${E2E_DIR:-${TMPDIR:-/tmp}/podlease-e2e}")
export E2E_DIR
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/lib/image.sh
. scripts/lib/image.sh

kubernetes=1.34.3
etcd=3.4.16

check_machine() {
  [[ $EUID -eq 0 ]] || die "needs root"
  grep -q '^[1-9]' /proc/self/cgroup || die "needs cgroup v1"
  local dir
  for dir in "$PWD" "$E2E_DIR"; do
    [[ ! $dir/ =~ ^/(run|var/lib|var/log)/ ]] || die "$dir would be hidden by the node's own mounts"
  done
  mkdir -p "$E2E_DIR"
  [[ -O $E2E_DIR ]] || die "$E2E_DIR belongs to another user"
  exec {lock}<"$E2E_DIR"
  flock -n "$lock" || die "another run is using $E2E_DIR"
}

install_peers() {
  require containerd containerd
  require runc runc
  require /usr/lib/cni/ptp containernetworking-plugins
  require /usr/share/doc/busybox-static busybox-static
  require ip iproute2
  require iptables iptables
  require jq jq
  require openssl openssl
  require_conda "$E2E_DIR/env" bin/kubelet kubernetes-{server,node,client}="$kubernetes" etcd="$etcd"
}

make_images() {
  local images=$E2E_DIR/images root=$E2E_DIR/images/root arch applet
  arch=$(dpkg --print-architecture)
  rm -rf "$images"
  mkdir -p "$root/bin"
  cp /bin/busybox "$root/bin"
  for applet in sleep ping; do ln -s busybox "$root/bin/$applet"; done
  make_image "$images/busybox.tar" localhost/busybox:1 "$arch" "$root" \
    '{"Env":["PATH=/bin"],"Cmd":["sleep","2147483647"]}'
  if [[ -n ${E2E_IMAGE:-} ]]; then
    cp "$E2E_IMAGE" "$images/podlease.tar"
  else
    scripts/build.sh
    make_podlease_image "$images/podlease.tar" "$arch" dist/bin
  fi
}

scenarios=(scripts/e2e/scenarios/*.sh)
if (($#)); then
  scenarios=()
  for number; do
    scenarios+=(scripts/e2e/scenarios/"$number"-*.sh)
    [[ -e ${scenarios[-1]} ]] || die "there is no scenario $number"
  done
fi

check_machine
install_peers
make_images
trap 'scripts/e2e/node.sh down' EXIT

failures=0
for scenario in "${scenarios[@]}"; do
  name=$(basename "$scenario" .sh)
  logs=$E2E_DIR/logs/$name
  began=$SECONDS
  scripts/e2e/node.sh down
  rm -rf "$logs"
  echo "== $name"
  # Without the lock, which a node that outlived this script would hold for ever.
  if bash "$scenario" {lock}<&-; then
    echo "PASS $name in $((SECONDS - began))s"
  else
    scripts/e2e/node.sh save-logs "$logs"
    echo "FAIL $name; logs are in $logs"
    failures=$((failures + 1))
  fi
done
echo "$((${#scenarios[@]} - failures)) of ${#scenarios[@]} scenarios passed"
((failures == 0))
