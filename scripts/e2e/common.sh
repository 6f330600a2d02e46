# shellcheck shell=bash
# What the node and the scenarios share.

set -euo pipefail
shopt -s inherit_errexit
: "${E2E_DIR:?is set by scripts/e2e-kubernetes.sh}"

# The node's disk, which outlasts a crash.
export state=$E2E_DIR/state
export node_ip=10.99.0.1

fail() {
  echo "   FAILED: $*" >&2
  exit 1
}

# await SECONDS WHAT COMMAND...: polls until the command succeeds. Shows its last output if not.
await() {
  local deadline=$((SECONDS + $1)) what=$2 output
  until output=$("${@:3}" 2>&1); do
    ((SECONDS < deadline)) || fail "timed out waiting for $what${output:+$'\n'$output}"
    sleep 0.5
  done
}
