# shellcheck shell=bash
# Archives and container images, made with tar alone. Sourced from the repository's root.

crate_version() { sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q}' Cargo.toml; }

# The name by which conf/kubernetes/ asks for the image.
podlease_image_name() { echo "localhost/podlease:$(crate_version)"; }

# Only a release has this file and the bills of materials. The Containerfile finds them by the start
# of their names.
notices_name=podlease-notices.txt

# stable_tar DIRECTORY MEMBER...: to stdout. The same files always give the same bytes.
stable_tar() {
  tar -C "$1" -c --sort=name --mtime="@${SOURCE_DATE_EPOCH:-0}" --owner=0 --group=0 \
    --numeric-owner --mode=u+rw,go=rX "${@:2}"
}

# add_blob LAYOUT: stores stdin under its digest, and prints the digest.
add_blob() {
  local sum
  cat >"$1/blob"
  sum=$(sha256sum <"$1/blob" | cut -c -64)
  mv "$1/blob" "$1/blobs/sha256/$sum"
  echo "$sum"
}

# describe_blob LAYOUT DIGEST KIND: the fields of its descriptor.
describe_blob() {
  printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%d' \
    "$3" "$2" "$(stat -c %s "$1/blobs/sha256/$2")"
}

# make_image ARCHIVE NAME ARCH ROOT CONFIG_JSON
# An OCI archive of one layer. Its manifest.json lets `docker load` read it too.
make_image() {
  local archive=$1 name=$2 arch=$3 root=$4 settings=$5 layout layer config manifest
  layout=$(mktemp -d)
  mkdir -p "$layout/blobs/sha256"
  layer=$(stable_tar "$root" . | add_blob "$layout")
  config=$(
    add_blob "$layout" <<EOF
{"architecture":"$arch","os":"linux","config":$settings,
 "rootfs":{"type":"layers","diff_ids":["sha256:$layer"]}}
EOF
  )
  manifest=$(
    add_blob "$layout" <<EOF
{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json",
 "config":{$(describe_blob "$layout" "$config" config.v1+json)},
 "layers":[{$(describe_blob "$layout" "$layer" layer.v1.tar)}]}
EOF
  )
  cat >"$layout/index.json" <<EOF
{"schemaVersion":2,"manifests":[{$(describe_blob "$layout" "$manifest" manifest.v1+json),
 "platform":{"architecture":"$arch","os":"linux"},
 "annotations":{"io.containerd.image.name":"$name","org.opencontainers.image.ref.name":"$name"}}]}
EOF
  cat >"$layout/manifest.json" <<EOF
[{"Config":"blobs/sha256/$config","RepoTags":["$name"],"Layers":["blobs/sha256/$layer"]}]
EOF
  echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
  stable_tar "$layout" blobs index.json manifest.json oci-layout >"$archive"
  rm -r "$layout"
}

# make_podlease_image ARCHIVE ARCH BINARIES: what the Containerfile describes.
make_podlease_image() {
  local root
  root=$(mktemp -d)
  cp -P "$3"/podlease{,-sync,-agent} LICENSE "$root"
  [[ ! -e $3/$notices_name ]] || cp "$3/$notices_name" "$3"/podlease{,-agent}.cdx.json "$root"
  make_image "$1" "$(podlease_image_name)" "$2" "$root" '{"Entrypoint":["/podlease"],"Env":["PATH=/"]}'
  rm -r "$root"
}
