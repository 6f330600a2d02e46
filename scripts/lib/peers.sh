# shellcheck shell=bash
# Gets the programs that the tests run beside podlease. Sourced from the repository's root.
# Nothing here is fatal: a test whose peer is missing says so itself.

peers=$(realpath -m "${CARGO_TARGET_DIR:-target}/peers")
export PATH="$PATH:/usr/sbin:/sbin:$peers/bin"

have() { command -v "$1" >/dev/null; }

apt_update_once() {
  [[ $EUID -eq 0 && -z ${apt_updated:-} ]] || return 0
  apt_updated=1
  apt-get update -qq || true
}

# apt_install PACKAGE: fails without root.
apt_install() {
  [[ $EUID -eq 0 ]] && have apt-get || return 1
  apt_update_once
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$1" >/dev/null
}

# apt_unpack PACKAGE: puts its files under $peers/root. Needs no root and starts no service.
apt_unpack() {
  have apt-get || return 1
  apt_update_once
  mkdir -p "$peers/debs"
  (cd "$peers/debs" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1") &&
    dpkg -x "$peers/debs/$1"_*.deb "$peers/root" &&
    rm "$peers/debs/$1"_*.deb
}

# link_unpacked PROGRAM: puts it on PATH, if this machine has its libraries.
link_unpacked() {
  local file
  for file in "$peers"/root/{,usr/}{bin,sbin}/"$1"; do
    if [[ -x $file && $(ldd "$file" 2>&1) != *"not found"* ]]; then
      mkdir -p "$peers/bin" && ln -sf "$file" "$peers/bin/$1"
      return
    fi
  done
  return 1
}

missing() { echo "could not get $1: the tests that need it cannot run" >&2; }

# get_tool PROGRAM PACKAGE
get_tool() {
  have "$1" || apt_install "$2" || { apt_unpack "$2" && link_unpacked "$1"; } || missing "$1"
}

# Installing the package would start a Prometheus server. Debian 13 split the tool from it.
get_promtool() {
  have promtool && return
  local package
  for package in prometheus promtool; do
    apt_unpack "$package" && link_unpacked promtool && return
  done
  missing promtool
}

# conda_unpack PROGRAM PACKAGE: puts a program that needs no other package on PATH.
conda_unpack() {
  mkdir -p "$peers/bin"
  have micromamba &&
    micromamba create -q -y --no-deps -r "$peers/mamba" -p "$peers/conda-$1" -c conda-forge "$2" &&
    ln -sf "$peers/conda-$1/bin/$1" "$peers/bin/$1"
}

# get_go_tool PROGRAM CONDA_PACKAGE GO_PACKAGE: from conda-forge, or else built with Go.
get_go_tool() {
  have "$1" && return
  conda_unpack "$1" "$2" || { have go && GOBIN=$peers/bin go install "$3"; } || missing "$1"
}

get_cnitool() { get_go_tool cnitool cni github.com/containernetworking/cni/cnitool@v1.0.1; }
get_helm() { get_go_tool helm kubernetes-helm helm.sh/helm/v3/cmd/helm@v3.15.1; }
get_kustomize() { get_go_tool kustomize kustomize sigs.k8s.io/kustomize/kustomize/v5@v5.4.3; }

get_api_server() {
  get_tool curl curl
  get_tool openssl openssl
  have etcd || conda_unpack etcd etcd || missing etcd
  have kube-apiserver || conda_unpack kube-apiserver kubernetes-server=1.34 || missing kube-apiserver
}

# Exports PODLEASE_PEERS if it finds host-local.
find_plugins() {
  local dir
  for dir in ${PODLEASE_PEERS:+"$PODLEASE_PEERS"} /usr/{lib,libexec}/cni "$peers/root/usr/lib/cni"; do
    [[ -x $dir/host-local ]] && export PODLEASE_PEERS=$dir && return
  done
  return 1
}

get_plugins() {
  find_plugins && return
  apt_install containernetworking-plugins || apt_unpack containernetworking-plugins || true
  find_plugins || missing "host-local, bridge and ptp"
}

get_test_peers() {
  get_plugins
  get_cnitool
  get_promtool
  get_helm
  get_kustomize
  get_tool strace strace
  get_tool prlimit util-linux
  # Only tests that need root use these.
  if [[ $EUID -eq 0 ]]; then
    get_tool cc gcc
    get_tool ip iproute2
    get_tool iptables iptables
    get_tool ping iputils-ping
    get_api_server
  fi
}

# get_cargo_tool NAME
get_cargo_tool() { have "$1" || conda_unpack "$1" "$1" || cargo install --locked --root "$peers" "$1"; }
