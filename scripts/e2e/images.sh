# shellcheck shell=bash
# The image archives that each node imports when it boots. Sourced from the repository's root.

# shellcheck source=scripts/lib/image.sh
. scripts/lib/image.sh
# shellcheck source=scripts/e2e/released.sh
. scripts/e2e/released.sh

make_images() {
  local images=$E2E_DIR/images root=$E2E_DIR/images/root arch applet
  arch=$(dpkg --print-architecture)
  rm -rf "$images"
  mkdir -p "$root/bin"
  cp /bin/busybox "$root/bin"
  for applet in sleep ping; do ln -s busybox "$root/bin/$applet"; done
  make_image "$images/busybox.tar" localhost/busybox:1 "$arch" "$root" \
    '{"Env":["PATH=/bin"],"Cmd":["sleep","2147483647"]}'
  if [[ -n ${E2E_IMAGE:-} ]]; then
    cp "$E2E_IMAGE" "$images/podlease.tar"
  else
    make_podlease_image "$images/podlease.tar" "$arch" dist/bin
  fi
}

make_released_image() {
  local archive=${E2E_RELEASED_IMAGE:-$E2E_DIR/podlease-$released_version.tar}
  local layout=$E2E_DIR/images/released file
  [[ -e $archive ]] || build_released "scripts/build.sh
    . scripts/lib/image.sh
    make_podlease_image image.tar $(dpkg --print-architecture) dist/bin" image.tar "$archive"
  mkdir "$layout"
  tar -x -f "$archive" -C "$layout"
  for file in {index,manifest}.json; do
    tar -x -O -f "$archive" "$file" | rename_released_image >"$layout/$file"
  done
  stable_tar "$layout" blobs index.json manifest.json oci-layout >"$layout.tar"
}
