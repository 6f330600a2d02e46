#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. Its root is the machine's, with a scratch disk on top for what it writes.
set -e
/bin/busybox --install -s /bin
mkdir -p /dev /disk /machine /new
mount -t devtmpfs dev /dev
# One of them is only for processors with SSE 4.2.
for module in /modules/*; do insmod "$module" 2>/dev/null || true; done
mount -t ext4 /dev/vda /disk
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 machine /machine
mkdir /disk/upper /disk/work /disk/e2e
mount -t overlay -o lowerdir=/machine,upperdir=/disk/upper,workdir=/disk/work overlay /new

mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t tmpfs run /new/run
mount --move /dev /new/dev
# containerd cannot keep its own overlays on an overlay.
mkdir -p /new/podlease-e2e
mount --bind /disk/e2e /new/podlease-e2e
cp /session /new/run/session
exec switch_root /new /bin/bash /run/session
