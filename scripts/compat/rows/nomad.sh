# shellcheck shell=bash
# Nomad's bridge network. One agent is both server and client, and each pod is a job.

export peer=run runs_containers=1
show_swap_and_leak

version=1.11
under() { echo "Nomad $version"; }

get_peers() {
  require_cgroups
  require_conda "$COMPAT_DIR/peers/nomad" bin/nomad "nomad=$version"
  get_plugins_of 1.9
}

set_up() {
  PATH+=:$COMPAT_DIR/peers/nomad/bin
  export leases=/var/run/cni/nomad
  use_plugins 1.9
  cat >/run/nomad.hcl <<EOF
data_dir = "/var/lib/nomad"
bind_addr = "127.0.0.1"
disable_update_check = true
advertise {
  http = "127.0.0.1"
  rpc = "127.0.0.1"
  serf = "127.0.0.1"
}
consul {
  auto_advertise = false
  client_auto_join = false
  server_auto_join = false
}
server {
  enabled = true
  bootstrap_expect = 1
}
client {
  enabled = true
  servers = ["127.0.0.1"]
  network_interface = "lo"
  cpu_total_compute = 2000
  cni_path = "${bin_dir:?}"
  bridge_network_subnet = "${subnet:?}"
  options {
    # These would ask for a cloud's metadata, or for other servers.
    "fingerprint.denylist" = "env_aws,env_azure,env_digitalocean,env_gce,consul,vault"
    "driver.allowlist" = "raw_exec"
  }
}
plugin "raw_exec" {
  config { enabled = true }
}
EOF
  start_nomad
}

api() { nomad operator api "/v1/$1" </dev/null; }

start_nomad() {
  starts=$((${starts:-0} + 1))
  nomad agent -config /run/nomad.hcl -meta "start=$starts" &>>/var/log/nomad.log &
  nomad_pid=$!
  await 180 "Nomad's client" host_local_version
  saw "Nomad takes host-local for version $(host_local_version)"
}

# The server's record outlasts a restart, so this fails until it is that of the last start.
host_local_version() {
  nomad node status -self -json | jq -er --arg start "$starts" '
    select(.Meta.start == $start and .Status == "ready" and .Drivers.raw_exec.Healthy)
    | .Attributes["plugins.cni.version.host-local"]'
}

# Nomad reads the plugins' versions when it starts, and places no bridge job if one is too old.
after_install() {
  kill -TERM "$nomad_pid"
  wait "$nomad_pid" || true
  start_nomad
}

allocation() { api "job/$1/allocations" | jq -e '.[0]'; }
has_status() { allocation "$1" | jq -er .ClientStatus | grep -Ex "$2"; }

start() {
  nomad job run -detach - <<EOF || return
job "$1" {
  group "pod" {
    network { mode = "bridge" }
    restart { attempts = 0 }
    reschedule {
      attempts = 0
      unlimited = false
    }
    task "idle" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args = ["infinity"]
      }
      resources {
        cpu = 10
        memory = 32
      }
    }
  }
}
EOF
  await 120 "Nomad to place and start $1" has_status "$1" 'running|failed'
  has_status "$1" running && return
  allocation "$1" | jq -r '.TaskStates[].Events[].DisplayMessage'
  return 1
}

netns_of() { echo "/var/run/netns/$(allocation "$1" | jq -r .ID)"; }

stop() {
  local netns
  netns=$(netns_of "$1")
  nomad job stop -detach "$1"
  await 120 "Nomad to stop $1" test ! -e "$netns"
}

# Nomad stops the job while its main plugin does nothing, so the DEL never reaches host-local.
lose() {
  mount --bind /bin/true "$bin_dir/bridge"
  stop "$1"
  umount "$bin_dir/bridge"
  settle
}
