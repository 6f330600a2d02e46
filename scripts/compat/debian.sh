# shellcheck shell=bash
# Unpacks packages of any Debian suite from this machine's mirror. It installs nothing, and leaves
# the machine's apt as it is.

: "${COMPAT_DIR:?}"

# suite_apt SUITE apt-get|apt-cache ARG...: apt, as on a machine of that suite with no package.
suite_apt() {
  local dir=$COMPAT_DIR/apt/$1
  "$2" -o Dir::Etc::sourcelist="$dir/sources.list" -o Dir::Etc::sourceparts=- \
    -o Dir::State::lists="$dir/lists" -o Dir::State::status=/dev/null \
    -o Dir::Cache="$dir" -o APT::Sandbox::User=root -o APT::Install-Recommends=false \
    -o Acquire::Languages=none -o Acquire::Retries=3 "${@:3}"
}

debian_mirror() {
  # shellcheck disable=SC2016
  apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
    awk '$1 ~ /\/debian\/?$/ && !found++ { print $1 }
      # As on cloud images, whose sources name a list of mirrors.
      END { if (!found) print "http://deb.debian.org/debian" }'
}

# update_from MIRROR SUITE
update_from() {
  local dir=$COMPAT_DIR/apt/$2
  mkdir -p "$dir"/{lists,archives}/partial
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $1 $2 main" >"$dir/sources.list"
  suite_apt "$2" apt-get -qq --error-on=any update
}

# A suite leaves the mirrors for the archive some time after its end of life.
update_suite() {
  update_from "${COMPAT_MIRROR:-$(debian_mirror)}" "$1" || update_from http://archive.debian.org/debian "$1"
}

# with_libraries SUITE PACKAGE...: those packages, and the libraries that they need.
with_libraries() {
  alone "$@"
  suite_apt "$1" apt-get --simulate install "${@:2}" | awk '/^Inst (lib|zlib)/ { print $2 }'
}

# alone SUITE PACKAGE...
alone() { printf '%s\n' "${@:2}"; }

# dependencies_of SUITE PACKAGE: for a package that only points to another.
dependencies_of() { suite_apt "$1" apt-cache depends "$2" | awk '$1 == "Depends:" { print $2 }'; }

# unpack NAME SUITE LISTER PACKAGE...: makes the tree $COMPAT_DIR/peers/NAME, unless it is there.
# It holds the packages that `LISTER SUITE PACKAGE...` prints.
unpack() {
  local tree=$COMPAT_DIR/peers/$1 suite=$2 names deb dir
  [[ ! -d $tree ]] || return 0
  update_suite "$suite"
  names=$("$3" "$suite" "${@:4}" | sort -u)
  rm -rf "$tree.new"
  mkdir -p "$tree.new/debs"
  # Older packages have files outside /usr, where newer ones have only these links.
  for dir in bin sbin lib lib64; do
    mkdir -p "$tree.new/usr/$dir"
    ln -s "usr/$dir" "$tree.new/$dir"
  done
  # shellcheck disable=SC2086
  (cd "$tree.new/debs" && suite_apt "$suite" apt-get -qq download $names)
  for deb in "$tree.new"/debs/*.deb; do
    dpkg-deb --show "$deb" >>"$tree.new/versions"
    dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$tree.new" \
      --exclude ./usr/share/doc --exclude ./usr/share/man --exclude ./usr/share/locale
  done
  rm -r "$tree.new/debs"
  mv "$tree.new" "$tree"
}

# version_of NAME PACKAGE
version_of() { awk -v package="$2" '$1 == package { print $2 }' "$COMPAT_DIR/peers/$1/versions"; }

# require_version NAME PACKAGE VERSION: a suite moves on, and a row must not pass under an old title.
require_version() {
  local found
  found=$(version_of "$1" "$2")
  echo "$2 $found"
  [[ $found == "$3".* ]] || fail "Debian's $2 is now $found, and this row is for $3"
}
