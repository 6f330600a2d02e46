# shellcheck shell=bash
# The cluster is installed from a registry: the chart by oci://, and the image by the digest that it pins.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# A node has no route out, so the publishing script's programs are fetched here, to where it will look.
export CARGO_TARGET_DIR=$E2E_DIR/publishing
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/lib/image.sh
. scripts/lib/image.sh
# shellcheck source=scripts/lib/registry.sh
. scripts/lib/registry.sh
(require_publishers && require_registry)

version=$(crate_version)
repository=$loopback_registry/owner/podlease
release=$cluster/release
registry_log=$state/var/log/registry.log

start_registry() {
  registry_config /var/lib/registry >"$state/registry.yaml"
  on_node setsid --fork "$(command -v docker-registry)" serve "$state/registry.yaml" >"$registry_log" 2>&1 </dev/null
  await 60 "the registry" on_node curl --silent --fail "http://$loopback_registry/v2/"
}

make_release() {
  mkdir "$release"
  cp "$E2E_DIR/images/podlease.tar" "$release/podlease-$version-linux-$(dpkg --print-architecture).image.tar"
  (cd "$release" && sha256sum podlease-* >SHA256SUMS)
}

# from_archive FILE FILTER
from_archive() { tar -x -O -f "$E2E_DIR/images/podlease.tar" "$1" | jq -r "$2"; }

manifest=$(from_archive index.json '.manifests[0].digest')
layer=sha256:$(from_archive manifest.json '.[0].Layers[0] | split("/")[-1]')

# A node imports the image when it boots, and containerd gives it further names.
forget_image() {
  local name
  for name in $(on_node ctr -n k8s.io images ls | awk -v manifest="$manifest" '$3 == manifest { print $1 }'); do
    on_node ctr -n k8s.io images rm --sync "$name"
  done
  [[ $(on_node ctr -n k8s.io content ls -q) != *"$layer"* ]]
}

boot
await 60 "containerd to lose the image" forget_image
start_registry
make_release
on_node env CARGO_TARGET_DIR="$CARGO_TARGET_DIR" RELEASE_DIR="$release" scripts/publish.sh "$repository" \
  >"$state/var/log/publish.log" 2>&1 || fail "publish.sh: $(<"$state/var/log/publish.log")"
read -r image <"$release/published.txt"
saw "published $image"

# Only a pull by digest can now succeed.
on_node curl --silent --show-error --fail --request PUT --data-binary '{"schemaVersion":2,"manifests":[]}' \
  --header 'Content-Type: application/vnd.oci.image.index.v1+json' \
  "http://$loopback_registry/v2/owner/podlease/manifests/$version"

helm install podlease "oci://$repository/charts/podlease" --version "$version" --plain-http \
  --set mode=standalone --wait --timeout 5m >/dev/null
await_rollout
expect "the images that run" \
  "$(agent_pod | jq -r '[.status | .initContainerStatuses[]?, .containerStatuses[] | .imageID] | unique[]')" "$image"
grep -qE "\"GET /v2/owner/podlease/blobs/$layer HTTP/1.1\" 200 .*\"containerd/" "$registry_log" ||
  fail "containerd did not get the image's layer from the registry"
saw "the chart came by oci://, and containerd pulled its image by digest, although the tag had moved"

await 300 "a Ready node" node_ready_is True
create_pods pod-{1,2}
await_addresses 2
expect_ping pod-1 "$(address_of pod-2)"
saw "two pods have addresses, and reach each other"
