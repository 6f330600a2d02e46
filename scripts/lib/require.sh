# shellcheck shell=bash
# Gets what a script cannot do without, or stops and says what is missing.
# Sourced from the repository's root.

# shellcheck source=scripts/lib/peers.sh
. scripts/lib/peers.sh

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# require PROGRAM_OR_PATH DEBIAN_PACKAGE
require() {
  [[ $1 == /* && -e $1 ]] || have "$1" || apt_install "$2" || die "needs $1 (Debian: $2)"
}

# require_conda DIRECTORY FILE PACKAGE...: installs from conda-forge, unless FILE is there already.
require_conda() {
  [[ ! -e $1/$2 ]] || return 0
  have micromamba || die "needs micromamba, to install ${*:3} from conda-forge"
  micromamba create -q -y -r "$peers/mamba" -p "$1" -c conda-forge "${@:3}" >&2
}

# require_pinned PROGRAM CONDA_PACKAGE VERSION: puts it on PATH, before any that the machine has.
require_pinned() {
  require_conda "$peers/$1-$3" "bin/$1" --no-deps "$2=$3"
  PATH=$peers/$1-$3/bin:$PATH
}

# claim_dir DIR HIDDEN: makes DIR this run's alone, by a lock on the descriptor `lock`. HIDDEN is a
# pattern for the directories over which a node mounts its own.
claim_dir() {
  local dir
  for dir in "$PWD" "$1"; do
    [[ ! $dir/ =~ ^/($2)/ ]] || die "$dir would be hidden by a node's own mounts"
  done
  mkdir -p "$1"
  [[ -O $1 ]] || die "$1 belongs to another user"
  exec {lock}<"$1"
  flock -n "$lock" || die "another run is using $1"
}

# cpu_of ARCH: the name that Rust, gcc and qemu give to amd64 or arm64.
cpu_of() {
  case $1 in
    amd64) echo x86_64 ;;
    arm64) echo aarch64 ;;
    *) die "unknown architecture $1: use amd64 or arm64" ;;
  esac
}

is_native() { [[ $(cpu_of "$1") == "$(uname -m)" ]]; }
