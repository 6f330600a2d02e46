#!/usr/bin/env bash
# Makes one of GitHub's Ubuntu runners enough like Debian for .ci/run and the packaging scripts.
set -euo pipefail
: "${GITHUB_ACTIONS:?is not set, and this script changes the whole machine}"
cd "$(dirname "$0")/../.."

scripts/github/get-micromamba.sh
# The runner's own Rust moves on, and a newer clippy has more to say.
rust=1.95.0
rustup toolchain install "$rust" --no-self-update --profile minimal --component clippy,rustfmt
rustup default "$rust"

# Ubuntu gives no capabilities in a user namespace that an ordinary user makes.
sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
# The checkout is in this home, which a test cannot enter once it has given up root's privileges.
chmod o+x "$HOME"
sudo git config --system --add safe.directory "$PWD"
# The compatibility run unpacks Debian's packages.
sudo apt-get update -qq
sudo apt-get install -qq -y debian-archive-keyring
