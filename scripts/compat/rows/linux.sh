# shellcheck shell=bash
# Debian's kernels, in a VM. The checks are in guest/checks.sh.

# shellcheck source=scripts/compat/vm.sh
. scripts/compat/vm.sh

export peer=run
show leak_heals "A leak heals, and live leases stay"
show reboot_heals "The same after a reboot"
show power_cut_heals "The same after two power cuts"
show restart_takes_nothing "A restarted caller that cannot see the pods takes no lease"

under() { echo "Linux ${variant:?}"; }

get_peers() {
  local -A suites=([5.10]=bullseye [6.1]=bookworm [6.12]=trixie)
  get_qemu
  get_plugins_of 1.1
  unpack "${row:?}" "${suites[$variant]}" dependencies_of linux-image-cloud-amd64
  [[ $(ls "$COMPAT_DIR/peers/$row/lib/modules") == "$variant".* ]] || fail "that is not Linux $variant"
}

run_check() { in_vm "$COMPAT_DIR/peers/$row" "$1"; }
