#!/usr/bin/env bash
# Starts a real etcd and kube-apiserver on 127.0.0.1:6443, with podlease's CRDs, and returns once they serve.
#   scripts/api-server.sh DIRECTORY [FILE OF CRDS...]
# It is for the tests and the benchmark. They run it in private network and PID namespaces, with which
# both servers end. DIRECTORY gets the data, the logs, `ca` and `kubeconfig`. The token is `admin`.
set -euo pipefail
dir=$1
server=https://127.0.0.1:6443
[[ $(ip -o link | wc -l) -eq 1 || -z $(ip route show default) ]] || {
  echo "this network namespace is not a private one" >&2
  exit 2
}

certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "$@" 2>>"$dir/openssl.log"
}

api() { curl -fsS --noproxy '*' --cacert "$dir/ca" -H 'Authorization: Bearer admin' "$server$1" "${@:2}"; }

await() {
  local try
  for ((try = 0; try < 900; try++)); do
    api "$1" >/dev/null 2>&1 && return
    sleep 0.2
  done
  tail "$dir"/*.log >&2
  return 1
}

mkdir -p "$dir"
certify -subj /CN=ca -keyout "$dir/ca.key" -out "$dir/ca"
certify -subj /CN=api -CA "$dir/ca" -CAkey "$dir/ca.key" -keyout "$dir/key" -out "$dir/crt" \
  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
echo admin,admin,1,system:masters >"$dir/tokens"
cat >"$dir/kubeconfig" <<EOF
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin, namespace: kube-system}}]
clusters: [{name: test, cluster: {server: "$server", certificate-authority: "$dir/ca"}}]
users: [{name: admin, user: {token: admin}}]
EOF

# Without an identity the server makes no requests of its own that the benchmark would count.
etcd --data-dir "$dir/etcd" </dev/null &>"$dir/etcd.log" &
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address=192.0.2.1 \
  --feature-gates=APIServerIdentity=false --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24 \
  --tls-cert-file="$dir/crt" --tls-private-key-file="$dir/key" \
  --token-auth-file="$dir/tokens" --authorization-mode=RBAC --service-account-issuer="$server" \
  --service-account-key-file="$dir/crt" --service-account-signing-key-file="$dir/key" \
  </dev/null &>"$dir/kube-apiserver.log" &
await /readyz

cat "$(dirname "$0")/../conf/kubernetes/crds.yaml" "${@:2}" | csplit -sz -f "$dir/crd" - '/^---$/' '{*}'
for file in "$dir"/crd[0-9]*; do
  name=$(sed -n 's/^  name: //p' "$file")
  [[ -n $name ]] || continue
  api /apis/apiextensions.k8s.io/v1/customresourcedefinitions -H 'Content-Type: application/yaml' \
    --data-binary "@$file" >/dev/null
  await "/apis/${name#*.}/$(sed -n 's/^ *- name: //p' "$file" | head -n 1)/${name%%.*}"
done
