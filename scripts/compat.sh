#!/usr/bin/env bash
# Runs podlease under other kernels, runtimes and plugins, and prints a table of what held.
# docs/compatibility.md gives the method.
#   scripts/compat.sh [--quick | ROW[:CHECK]...]
# Needs root, Debian on x86-64 and micromamba, and cgroup v1 for containers; gets the rest.
#   COMPAT_BIN     a directory with the static binaries   [built from this checkout]
#   COMPAT_DIR     the peers, the nodes' disks, and logs  [podlease-compat in $TMPDIR]
#   COMPAT_MIRROR  a Debian mirror                        [the one that apt uses]
# It exits with 0 only if every check that was asked for ran and passed.
set -euo pipefail
[[ -z ${COMPAT_BIN:-} ]] || COMPAT_BIN=$(realpath -e "$COMPAT_BIN")
COMPAT_DIR=$(realpath -m "${COMPAT_DIR:-${TMPDIR:-/tmp}/podlease-compat}")
export COMPAT_DIR
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh

all_rows=(linux-{5.10,6.1,6.12} containerd-{1.7,2.1} plugins-1.9 podman-{root,rootless} nomad
  flannel-0.9 ipv6 crio k3s flannel multus)
quick_rows=(linux-5.10 plugins-1.9 crio k3s flannel multus)

case ${1:-} in
  '') rows=("${all_rows[@]}") ;;
  --quick) rows=("${quick_rows[@]}") ;;
  *) rows=("$@") ;;
esac
for row in "${rows[@]}"; do
  [[ " ${all_rows[*]} " == *" ${row%%:*} "* ]] || die "there is no row $row. They are: ${all_rows[*]}"
done

check_machine() {
  [[ $EUID -eq 0 ]] || die "needs root"
  claim_dir "$COMPAT_DIR" 'run|var/(lib|log|tmp)'
}

# A copy, so that every row tests the same programs even if they are built again meanwhile.
get_binaries() {
  [[ -n ${COMPAT_BIN:-} ]] || scripts/build.sh
  install -D -t "$COMPAT_DIR/bin" "${COMPAT_BIN:-dist/bin}"/podlease{,-agent}
  ln -sfn podlease-agent "$COMPAT_DIR/bin/podlease-sync"
}

print_table() {
  awk -F '\t' '
    NR == FNR { for (i = 1; i <= NF; i++) if (length($i) > width[i]) width[i] = length($i); next }
    { for (i = 1; i <= NF; i++) printf "| %-" width[i] "s ", $i; print "|" }
    FNR == 1 {
      for (i = 1; i <= NF; i++) { rule = sprintf("%" width[i] + 2 "s", ""); gsub(/ /, "-", rule); printf "|%s", rule }
      print "|"
    }' "$results" "$results"
}

check_machine
require ip iproute2
require iptables iptables
require jq jq
apt_update_once
get_binaries

results=$COMPAT_DIR/results
printf 'Under\tPeer\tCheck\tResult\n' >"$results"
status=0
for row in "${rows[@]}"; do
  # Without the lock, which a process that outlived this script would hold for ever.
  scripts/compat/row.sh "$row" {lock}<&- || status=1
done
echo
print_table
echo
echo "$(grep -c $'\tpass$' "$results") of $(($(wc -l <"$results") - 1)) checks passed in ${SECONDS}s"
exit "$status"
