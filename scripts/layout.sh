#!/usr/bin/env bash
# Rewrites scripts/lib/layout.ld, the list of functions that a usual ADD and DEL run. A list that is
# out of date costs a few percent of a call's time and nothing else. Run as root.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/static.sh
. scripts/lib/static.sh
# shellcheck source=scripts/lib/peers.sh
. scripts/lib/peers.sh

get_tool valgrind valgrind
get_tool ip iproute2
CARGO_PROFILE_RELEASE_STRIP=false static_cargo "$(host_target)" build --release --locked --no-default-features --bin podlease
plugin=$(realpath "$(static_dir "$(host_target)")/podlease")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/config" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "ipam": {"type": "podlease", "dataDir": "$work",
  "ranges": [[{"subnet": "10.0.0.0/29"}], [{"subnet": "fd00::/64"}]], "routes": [{"dst": "0.0.0.0/0"}]}}
JSON
export CNI_CONTAINERID=a CNI_IFNAME=eth0 CNI_NETNS=/run/netns/pod CNI_ARGS=K8S_POD_NAME=a
# The first round begins the notes, and is left out. By the last, every IPv4 address is resting.
unshare --net --mount sh -es "$plugin" "$work" <<'SH'
mount -t tmpfs tmpfs /run
ip link set lo up
ip netns add pod
for round in 0 1 2 3 4 5 6; do
  for verb in ADD DEL; do
    CNI_COMMAND=$verb valgrind --tool=callgrind --demangle=no --compress-strings=no --log-file=/dev/null \
      --callgrind-out-file="$2/calls.$round.$verb" "$1" <"$2/config" >/dev/null
  done
done
SH

{
  echo '/* Written by scripts/layout.sh. It puts the functions that a usual call runs side by side, so'
  echo '   that the kernel has few pieces of the binary to map. */'
  echo 'SECTIONS { .text.hot : {'
  # Rust's symbols, with a wildcard for each part that changes from build to build.
  sed -nE 's/^fn=(_(ZN|R)[^'\'']*).*/\1/p' "$work"/calls.[1-9].* |
    sed -E 's/17h[0-9a-f]{16}E.*/17h*/; /^_R/s/Cs[0-9A-Za-z]+_/Cs*_/g; s/[^A-Za-z0-9_.*]/?/g' |
    LC_ALL=C sort -u | sed 's/.*/  *(.text*.&)/'
  echo '} } INSERT BEFORE .text;'
} >scripts/lib/layout.ld
# Cargo does not know that the binary depends on that file.
touch src/main.rs
