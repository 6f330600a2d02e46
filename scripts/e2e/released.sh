# shellcheck shell=bash
# The last release, from which the scenarios upgrade.

# shellcheck source=scripts/lib/released.sh
. scripts/lib/released.sh

# Its image gets another name, since the one under test may have the same version.
rename_released_image() {
  sed "s|localhost/podlease:$released_version|localhost/podlease-released:$released_version|g"
}

# apply_released NAME: one of its conf/kubernetes/.
apply_released() {
  git show "$released_commit:conf/kubernetes/$1.yaml" | rename_released_image |
    kubectl apply -f - >/dev/null
}

# install_released FLAG...: its chart.
install_released() {
  local tree=${cluster:?}/released
  mkdir "$tree"
  git archive "$released_commit" conf/helm | tar -x -C "$tree"
  sed -i 's|repository: localhost/podlease$|&-released|' "$tree/conf/helm/podlease/values.yaml"
  helm install podlease "$tree/conf/helm/podlease" "$@" >/dev/null
}

# binary_in released|podlease: the plugin in that image.
binary_in() {
  local archive=$E2E_DIR/images/$1.tar layer
  layer=$(tar -x -O -f "$archive" manifest.json | jq -r '.[0].Layers[0]')
  tar -x -O -f "$archive" "$layer" | tar -x -O ./podlease
}
