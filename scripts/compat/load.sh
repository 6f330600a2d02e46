# shellcheck shell=bash
# Loads a row, with all that rows may use. Sourced from the repository's root.

: "${COMPAT_DIR:?is set by scripts/compat.sh}"
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/compat/node.sh
. scripts/compat/node.sh
# shellcheck source=scripts/compat/peers.sh
. scripts/compat/peers.sh
# shellcheck source=scripts/compat/stories.sh
. scripts/compat/stories.sh

checks=()
declare -A texts

show() {
  checks+=("$1")
  # shellcheck disable=SC2034
  texts[$1]=$2
}

show_swap_and_leak() {
  show swap_and_rollback "The swap and the rollback, under running pods"
  show leak_heals "A leak heals, and live leases stay"
}

run_check() { on_new_node "$1"; }

load_row() {
  export row=$1 variant=${1#"${1%%-*}"}
  variant=${variant#-}
  # shellcheck source=/dev/null
  . "scripts/compat/rows/${row%%-*}.sh"
}
