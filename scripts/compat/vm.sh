# shellcheck shell=bash
# Boots one of Debian's kernels under qemu, with no network and no need of KVM. Its /var/lib is an
# ext4 disk that outlasts each boot. Sourced from the repository's root.

vm=${COMPAT_DIR:?}/vm
qemu=$COMPAT_DIR/peers/qemu
qemu_libraries=$qemu/usr/lib/x86_64-linux-gnu
qemu_command=(env QEMU_MODULE_DIR="$qemu_libraries/qemu"
  "$qemu_libraries/ld-linux-x86-64.so.2" --library-path "$qemu_libraries"
  "$qemu/usr/bin/qemu-system-x86_64" -L "$qemu/usr/share/qemu" -L "$qemu/usr/share/seabios"
  -nodefaults -nic none -display none -no-reboot)
# With cx16, Linux 6.12 may oops while it boots under this qemu.
emulation=(-accel tcg -cpu "qemu64,-cx16")

get_qemu() {
  is_native amd64 || fail "needs x86-64, since the VM runs this machine's bash"
  require /usr/share/doc/busybox-static busybox-static
  require depmod kmod
  require mkfs.ext4 e2fsprogs
  require xz xz-utils
  unpack qemu bookworm with_libraries qemu-system-{x86,common,data} seabios
}

# add_program FILE DIRECTORY: with its libraries.
add_program() {
  install -D -t "$vm/root$2" "$1"
  { ldd "$1" 2>/dev/null || true; } | awk '{ for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' |
    xargs -r cp --dereference --update --parents -t "$vm/root"
}

# add_modules KERNEL_TREE MODULE...: numbered in the order in which they must be loaded.
add_modules() {
  local release module file number=100
  release=$(ls "$1/lib/modules")
  [[ -e $1/lib/modules/$release/modules.dep ]] || depmod -b "$1" "$release"
  for module in virtio_pci virtio_blk crc32c_generic ext4 "${@:2}"; do
    modprobe -d "$1" -S "$release" -C /dev/null --show-depends "$module"
  done | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r file; do
    number=$((number + 1))
    xz -dcf "$file" >"$vm/root/modules/$number.ko"
  done
}

# make_vm KERNEL_TREE
make_vm() {
  local program
  rm -rf "$vm"
  mkdir -p "$vm"/root/{bin,dev,etc/cni/net.d,modules,proc,run,scripts,sys,tmp,var/lib}
  ln -s ../run "$vm/root/var/run"
  add_program /bin/busybox /bin
  for program in bash ip nsenter unshare; do add_program "$(command -v "$program")" /usr/bin; done
  add_program "$COMPAT_DIR/bin/podlease" /usr/bin
  for program in bridge host-local; do
    add_program "$COMPAT_DIR/peers/plugins-1.1/usr/lib/cni/$program" /opt/cni/bin
  done
  add_modules "$1" veth bridge
  cp -r scripts/compat "$vm/root/scripts"
  install scripts/compat/guest/init.sh "$vm/root/init"
  (cd "$vm/root" && find . | busybox cpio -o -H newc) >"$vm/initrd"
  mkfs.ext4 -q "$vm/disk" 64M
}

# boot_vm KERNEL_TREE KERNEL_ARGUMENTS: returns when the guest is off, or has asked for a power cut.
boot_vm() {
  local deadline=$((SECONDS + 900))
  : >"$vm/console"
  "${qemu_command[@]}" "${emulation[@]}" -m 768 \
    -serial "file:$vm/console" -drive "file=$vm/disk,format=raw,if=virtio" \
    -kernel "$1"/boot/vmlinuz-* -initrd "$vm/initrd" \
    -append "console=ttyS0 loglevel=1 panic=-1 no_timer_check $2" &
  qemu_pid=$!
  trap 'kill -KILL "$qemu_pid"' EXIT
  while [[ -e /proc/$qemu_pid ]] && ((SECONDS < deadline)) && ! guest_said "cut the power"; do
    sleep 0.2
  done
  trap - EXIT
  [[ ! -e /proc/$qemu_pid ]] || kill -KILL "$qemu_pid"
  wait "$qemu_pid" || true
  tr -d '\r' <"$vm/console"
}

guest_said() { grep -q "guest: $1" "$vm/console"; }

# in_vm KERNEL_TREE FUNCTION: runs a function of guest/checks.sh at each boot, until it is done.
in_vm() {
  local boot
  make_vm "$1"
  for boot in {1..5}; do
    boot_vm "$1" "check=$2 boot=$boot"
    ! guest_said passed || return 0
    guest_said reboot || guest_said "cut the power" || break
  done
  fail "the guest failed, died or ran out of time"
}
