# shellcheck shell=bash
# Release 0.1.0, from which the scenarios upgrade.

export released_commit=6af9be10ac6e934096c6f2ae581e0927bf3d137b
# Its image gets another name, since the one under test may have the same version.
export released_image=localhost/podlease-released:0.1.0

rename_released_image() { sed "s|localhost/podlease:0\.1\.0|$released_image|g"; }

# apply_released NAME: one of its conf/kubernetes/.
apply_released() {
  git show "$released_commit:conf/kubernetes/$1.yaml" | rename_released_image |
    kubectl apply -f - >/dev/null
}

# binary_in released|podlease: the plugin in that image.
binary_in() {
  local archive=$E2E_DIR/images/$1.tar layer
  layer=$(tar -x -O -f "$archive" manifest.json | jq -r '.[0].Layers[0]')
  tar -x -O -f "$archive" "$layer" | tar -x -O ./podlease
}
