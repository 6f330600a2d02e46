# shellcheck shell=bash
# The last release, which the benchmark compares with and the end-to-end test upgrades from.

released_version=0.2.0
released_commit=40eaf6a2cb1852378a693f58c5ef74eccab07d16

# build_released COMMANDS RESULT FILE: runs the commands in a copy of that commit, and keeps the
# file RESULT that they make as FILE.
build_released() (
  echo "building podlease $released_version from git's history" >&2
  tree=$(mktemp -d) || exit
  trap 'rm -rf "$tree"' EXIT
  git archive "$released_commit" | tar -x -C "$tree" || exit
  # A target directory of its own, or Cargo might take one version's files for the other's.
  (cd "$tree" && CARGO_TARGET_DIR=target bash -ec "$1") || exit
  # Renamed into place, so that an interrupted copy is never taken for the result.
  cp "$tree/$2" "$3.new" && mv "$3.new" "$3"
)
