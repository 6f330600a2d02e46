#!/bin/sh
# Stands in for kubectl. It notes each call, and does what the test's file `rules` says.

# ends STATUS [MESSAGE]: as `kubectl exec` does when podlease fails.
ends() {
  [ -z "$2" ] || echo "podlease: $2" >&2
  echo "command terminated with exit code $1" >&2
  exit "$1"
}

fails() {
  echo "$1" >&2
  exit 1
}

forbidden() { fails "Error from server (Forbidden): $1 is forbidden"; }

unexpected() { fails "the test did not expect: $*"; }

printf '%s\n' "$*" >>calls
# shellcheck source=/dev/null
. ./rules
