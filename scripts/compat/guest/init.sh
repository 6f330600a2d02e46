#!/bin/busybox sh
# shellcheck shell=dash
# The VM's first process. The kernel's arguments `check` and `boot` arrive in the environment.
set -e
export PATH=/usr/bin:/bin

# The kernel's first root cannot be bound or entered as a real one can, so move to a tmpfs.
if [ ! -e /bin/sh ]; then
  /bin/busybox --install -s /bin
  mkdir /new
  mount -t tmpfs root /new
  for entry in /*; do [ "$entry" = /new ] || cp -a "$entry" /new; done
  exec switch_root /new /init
fi

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t tmpfs run /run
ln -s /proc/self/fd /dev/fd
for module in /modules/*; do insmod "$module" || true; done
# The journal is written each second and files' contents much later, which a power cut exposes.
mount -t ext4 -o commit=1 /dev/vda /var/lib
mount --make-rshared /
ip link set lo up
echo "Linux $(uname -r), boot ${boot:?}"
bash /scripts/compat/guest/checks.sh || true
poweroff -f
