#!/usr/bin/env bash
# Runs scenarios of the end-to-end test on a Debian kernel that has only cgroup v2, under qemu. The
# guest has no network. It reads this machine's files, and can write only to $E2E_DIR/logs.
#   scripts/e2e-cgroup-v2.sh [SCENARIO NUMBER...]     [9 1 3]
# It takes the variables of scripts/e2e-kubernetes.sh, and needs what that needs, on x86-64.
# Without KVM, E2E_SLOWDOWN is 4 unless it is set.
slowdown_without_kvm=${E2E_SLOWDOWN:-4}
# shellcheck source=scripts/e2e/prepare.sh
. "$(dirname "$0")/e2e/prepare.sh"
# shellcheck source=scripts/compat/vm.sh
. scripts/compat/vm.sh

kernel=$COMPAT_DIR/peers/linux
kvm=(-accel kvm -cpu host -smp "$(nproc)")

# Some machines have a /dev/kvm that cannot run an ordinary kernel. With no disk, a kernel that has
# booted ends by saying that it has no root.
kvm_works() {
  [[ -w /dev/kvm ]] || return
  timeout --foreground --signal KILL 20 "${qemu_command[@]}" "${kvm[@]}" -m 512 -serial "file:$vm/probe" \
    -kernel "$kernel"/boot/vmlinuz-* -append "console=ttyS0 panic=-1" &>/dev/null &&
    grep -q "Unable to mount root" "$vm/probe"
}

choose_processor() {
  if kvm_works; then
    processor=("${kvm[@]}")
  else
    # The guest's clock counts instructions, so that a busy machine trips none of Kubernetes' own timeouts.
    processor=("${emulation[@]}" -icount shift=0)
    E2E_SLOWDOWN=$slowdown_without_kvm
    echo "KVM does not work here, so the guest is emulated. The times below are by its clock."
  fi
}

make_guest() {
  add_program /bin/busybox /bin
  add_modules "$kernel" 9p 9pnet_virtio overlay
  install scripts/e2e/guest/init.sh "$vm/root/init"
  {
    declare -p "${!E2E_@}" kernel scenarios
    printf 'cd %q\n. scripts/e2e/guest/session.sh\n' "$PWD"
  } >"$vm/root/session"
  (cd "$vm/root" && find . | busybox cpio -o -H newc 2>/dev/null) >"$vm/initrd"
  mkfs.ext4 -q "$vm/disk" 16G >/dev/null
}

boot_guest() {
  "${qemu_command[@]}" "${processor[@]}" -m 4096 -serial stdio \
    -drive "file=$vm/disk,format=raw,if=virtio,cache=unsafe" \
    -virtfs local,path=/,mount_tag=machine,security_model=none,readonly=on,multidevs=remap \
    -virtfs "local,path=$E2E_DIR/logs,mount_tag=logs,security_model=none" \
    -kernel "$kernel"/boot/vmlinuz-* -initrd "$vm/initrd" \
    -append "console=ttyS0 loglevel=1 panic=-1 no_timer_check mitigations=off cgroup_no_v1=all" \
    </dev/null | sed -u 's/\r$//' | tee "$vm/console"
}

(($#)) || set -- 9 1 3
prepare "$@"
get_qemu
# The cloud kernel has no 9p.
unpack linux trixie dependencies_of linux-image-amd64
rm -rf "$vm"
mkdir -p "$vm/root/modules" "$E2E_DIR/logs"
trap 'rm -f "$vm/disk"' EXIT
choose_processor
make_guest
boot_guest
guest_said passed || die "a scenario failed, or the guest died"
echo "That took ${SECONDS}s by this machine's clock."
