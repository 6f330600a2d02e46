#!/usr/bin/env bash
# Runs one row of the table, and appends a line for each check to $COMPAT_DIR/results.
#   row.sh ROW[:CHECK]
# The row NAME-VARIANT is rows/NAME.sh, which has:
#   peer                 "run" or "imitated"
#   show FUNCTION TEXT   for each check
#   under                prints the row's title
#   get_peers            gets its programs, or fails with the reason
#   set_up               readies a new node, before each check
#   runs_containers      set if its runtime makes cgroups
#   run_check FUNCTION   only if a check needs something other than such a node
cd "$(dirname "$0")/../.." || exit
# shellcheck source=scripts/compat/load.sh
. scripts/compat/load.sh

IFS=: read -r row only <<<"$1"
load_row "$row"
[[ -z $only || -n ${texts[$only]:-} ]] || fail "$row has no check $only. It has: ${checks[*]}"
[[ -z $only ]] || checks=("$only")
logs=$COMPAT_DIR/logs/$row
mkdir -p "$logs"

record() { printf '%s\t%s\t%s\t%s\n' "$(under)" "${peer:?}" "${texts[$1]}" "$2" >>"$COMPAT_DIR/results"; }

# attempt LOG COMMAND...: sets `outcome`. As a condition, the command would run on past its errors.
attempt() {
  set +e
  (
    set -e
    "${@:2}"
  ) >"$1" 2>&1 </dev/null
  outcome=$?
  set -e
  ((outcome == 0)) || tail -n 15 "$1" | awk '{ print "   " $0 }'
}

echo "== $row"
attempt "$logs/peers.log" get_peers
if ((outcome != 0)); then
  echo "NOT RUN $row; see $logs/peers.log"
  for check in "${checks[@]}"; do record "$check" "NOT RUN"; done
  exit 1
fi

status=0
for check in "${checks[@]}"; do
  began=$SECONDS
  attempt "$logs/$check.log" run_check "$check"
  if ((outcome == 0)); then
    echo "PASS $row:$check in $((SECONDS - began))s"
    record "$check" pass
  else
    echo "FAIL $row:$check; see $logs/$check.log"
    record "$check" FAIL
    status=1
  fi
done
exit "$status"
