# shellcheck shell=bash
# Observe, heal, a canary and a swap, then `helm rollback`, and leaving for good.

# shellcheck source=scripts/e2e/fleet.sh
. scripts/e2e/fleet.sh

deploy() { chart upgrade --install --reset-values "${@/#/--set=}"; }

tour
helm rollback podlease 2 >/dev/null
await_rollout
expect_reverted

deploy mode=remove
expect_removed
helm uninstall podlease >/dev/null
await_nothing_left
saw "helm uninstall left no object but the definition of the claims"
