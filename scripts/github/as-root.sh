#!/usr/bin/env bash
# Runs a command as root on one of GitHub's runners, whose Rust belongs to its ordinary user.
#   scripts/github/as-root.sh COMMAND...
set -euo pipefail

exec sudo --set-home --preserve-env=RELEASE_URL,SOURCE_DATE_EPOCH \
  env PATH="$PATH" RUSTUP_HOME="$(rustup show home)" "$@"
