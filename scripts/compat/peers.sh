# shellcheck shell=bash
# Gets the peers that several rows need. Sourced from the repository's root.

# shellcheck source=scripts/compat/debian.sh
. scripts/compat/debian.sh
# shellcheck source=scripts/lib/image.sh
. scripts/lib/image.sh

idle_image=localhost/idle:1
idle_archive=$COMPAT_DIR/peers/idle.tar

# get_plugins_of 0.9|1.1|1.9
get_plugins_of() {
  local -A suites=([0.9]=bullseye [1.1]=bookworm [1.9]=sid)
  unpack "plugins-$1" "${suites[$1]}" alone containernetworking-plugins
  require_version "plugins-$1" containernetworking-plugins "$1"
}

require_cgroups() { grep -q '^[1-9]' /proc/self/cgroup || fail "needs cgroup v1"; }

# A container that only sleeps.
get_idle_image() {
  local root=$COMPAT_DIR/peers/idle
  require /usr/share/doc/busybox-static busybox-static
  install -D /bin/busybox "$root/bin/sleep"
  make_image "$idle_archive" "$idle_image" "$(dpkg --print-architecture)" "$root" \
    '{"Env":["PATH=/bin"],"Cmd":["sleep","2147483647"]}'
}
