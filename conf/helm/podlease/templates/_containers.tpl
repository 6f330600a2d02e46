{{/* Unless it says otherwise, each of these takes a group of nodes that also has the root context. */}}

{{/* What every container has. Takes the root context, resources and capabilities. */}}
{{- define "podlease.container" -}}
{{- $image := .root.Values.image }}
{{- $reference := printf "%s:%s" $image.repository ($image.tag | default .root.Chart.AppVersion) }}
{{- /* A published chart's pin is a file, since --reuse-values would keep an earlier chart's value. */}}
{{- $pin := empty $image.tag | ternary (.root.Files.Get "image-digest") "" }}
{{- with $image.digest | default $pin }}
{{- $reference = printf "%s@%s" (splitList "@" $reference | first) . }}
{{- end -}}
image: {{ toYaml $reference }}
imagePullPolicy: {{ toYaml $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- .resources | default dict | toYaml | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    {{- with .capabilities }}
    add: [{{ join ", " . }}]
    {{- end }}
  {{- if .unconfined }}
  appArmorProfile: { type: Unconfined }
  {{- end }}
{{- end }}

{{/*
The first run is the init container's. Only that changes the network config, and has the node's root,
whose mounts a lasting container would hold on to. Each directory has the path that it has on the
node, so that errors name the node's files.
*/}}
{{- define "podlease.installer" -}}
{{- $node := include "podlease.node" .root | fromYaml }}
{{- $removes := eq .mode "remove" }}
{{- $standalone := eq .mode "standalone" }}
{{- $asksPlugins := and .isFirst (ne .hostLocal "swap") }}
{{- $endsClaims := and .isFirst (not .claims) (not $removes) (include "podlease.hasRunDir" .) -}}
command:
  - /podlease
  - ensure
  - --host-local={{ .hostLocal }}
  - {{ printf "--bin-dir=%s" $node.binDir | toYaml }}
  - {{ printf "--conf-dir=%s" $node.confDir | toYaml }}
  {{- if $removes }}
  {{- range concat (list "/var/lib/cni" "/run/podlease") $node.dataDirs }}
  - {{ printf "--purge=%s" . | toYaml }}
  {{- end }}
  {{- end }}
  {{- if .claims }}
  - --plugin
  {{- else if $endsClaims }}
  - --end-claims=/run/podlease
  {{- end }}
  {{- if $asksPlugins }}
  - --node-root=/node
  {{- end }}
  {{- if not .isFirst }}
  - --interval=30s
  {{- else if $standalone }}
  - --conf=/config/10-podlease.conflist
  {{- else }}
  - --withdraw-conf
  {{- end }}
{{- /* DAC_OVERRIDE, because some installers leave /opt/cni/bin to a user other than root. */}}
{{- $capabilities := compact (list "DAC_OVERRIDE" (ternary "SYS_CHROOT" "" $asksPlugins)) }}
{{ include "podlease.container" (dict "root" .root "resources" .root.Values.resources "capabilities" $capabilities) }}
volumeMounts:
  - { name: bin-dir, mountPath: {{ toJson $node.binDir }} }
  - { name: conf-dir, mountPath: {{ toJson $node.confDir }}, readOnly: {{ not .isFirst }} }
  - { name: cache-dir, mountPath: /var/lib/cni, readOnly: {{ not $removes }} }
  {{- if $asksPlugins }}
  - { name: node-root, mountPath: /node, readOnly: true }
  {{- end }}
  {{- if and .isFirst $standalone }}
  - { name: config, mountPath: /config, readOnly: true }
  {{- end }}
  {{- if or $removes $endsClaims }}
  - { name: run-dir, mountPath: /run/podlease }
  {{- end }}
  {{- if $removes }}
  {{- range $index, $dir := $node.dataDirs }}
  - { name: data-dir-{{ $index }}, mountPath: {{ toJson $dir }} }
  {{- end }}
  {{- end }}
{{- end }}

{{/* These three take the root context. */}}
{{- define "podlease.apiFlags" -}}
- --token-file=/api/token
- --ca-file=/api/ca.crt
{{- with .Values.apiServer }}
- {{ printf "--api-server=%s" . | toYaml }}
{{- else }}
# Where kube-proxy does not run, add --api-server=https://HOST:6443
{{- end }}
{{- end }}

{{- define "podlease.daemonSetFlags" -}}
{{- range include "podlease.daemonSetNames" . | fromYamlArray }}
- --daemon-set={{ $.Release.Namespace }}/{{ . }}
{{- end }}
{{- end }}

{{- define "podlease.apiVolume" -}}
- name: api
  projected:
    sources:
      - serviceAccountToken: { path: token, expirationSeconds: 3600 }
      - configMap:
          name: kube-root-ca.crt
          items: [{ key: ca.crt, path: ca.crt }]
{{- end }}

{{- define "podlease.sync" -}}
- name: sync
  command:
    - /podlease-sync
    # A reboot empties /run, so a node that was deleted while it was down cannot come back
    # leasing from its old podCIDR.
    - --output=/run/podlease/pod-cidrs
    {{- if .claims }}
    - --expect-claims
    {{- end }}
    {{- include "podlease.apiFlags" .root | nindent 4 }}
  env:
    - { name: NODE_NAME, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: spec.nodeName } } }
  {{- include "podlease.container" (dict "root" .root "resources" .root.Values.resources) | nindent 2 }}
  volumeMounts:
    - { name: api, mountPath: /api, readOnly: true }
    - { name: run-dir, mountPath: /run/podlease }
{{- end }}

{{/*
What must be seen under the name /run, by volume. The whole of the node's /run cannot go there:
CRI-O would put its .containerenv in it, and systemd would take the node for a container.
*/}}
{{- define "podlease.runDirs" -}}
{{- if .hasAgent }}
run-netns: /run/netns
run-flannel: /run/flannel
{{- if (include "podlease.node" .root | fromYaml).isPlainContainerd }}
run-containerd: /run/containerd
{{- end }}
{{- end }}
{{- if include "podlease.hasRunDir" . }}
run-dir: /run/podlease
{{- end }}
{{- end }}

{{/* A mount would create the directory, and mode observe by itself leaves nothing of podlease's on a node. */}}
{{- define "podlease.hasRunDir" -}}
{{ if or .syncs .claims (ne .mode "observe") }}true{{ end }}
{{- end }}

{{/* The directory of a socket outside /run. A mount of the socket itself would not outlast a restart. */}}
{{- define "podlease.socketDir" -}}
{{- $socket := (include "podlease.node" .root | fromYaml).socket }}
{{- if and .hasAgent $socket (not (hasPrefix "/run/" $socket)) }}{{ dir $socket }}{{ end }}
{{- end }}

{{- define "podlease.agent" -}}
{{- $agent := .root.Values.agent }}
{{- $node := include "podlease.node" .root | fromYaml }}
{{- $socketDir := include "podlease.socketDir" . }}
{{- $installs := and (not .observes) (ne .mode "heal") }}
{{- $onlyReads := and .observes (not .claims) }}
{{- $capabilities := list "SYS_ADMIN" "NET_ADMIN" "SYS_PTRACE" "SYS_CHROOT" (ternary "DAC_READ_SEARCH" "DAC_OVERRIDE" $onlyReads) -}}
- name: agent
  command:
    - /podlease-agent
    - --listen={{ if not $agent.listenOnAllAddresses }}[$(NODE_IP)]{{ end }}:{{ int $agent.port }}
    - --check-setup
    - --mode={{ .shownMode }}
    {{- if .observes }}
    - --observe
    {{- end }}
    {{- if .claims }}
    - --cluster-pools
    {{- end }}
    {{- if $agent.taint }}
    - --taint
    {{- end }}
    {{- include "podlease.daemonSetFlags" .root | trim | nindent 4 }}
    {{- include "podlease.apiFlags" .root | nindent 4 }}
    {{- range $agent.extraArgs }}
    - {{ toJson . }}
    {{- end }}
  env:
    - { name: NODE_NAME, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: spec.nodeName } } }
    - { name: NODE_IP, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: status.hostIP } } }
    - { name: POD_UID, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: metadata.uid } } }
    # These are no flags, so that the commands in this container go by them too.
    - { name: PODLEASE_GRACE, value: {{ toJson $agent.grace }} }
    {{- with $node.socket }}
    - { name: PODLEASE_RUNTIME_ENDPOINT, value: {{ printf "%s%s" (empty $socketDir | ternary "/var" "") . | toJson }} }
    {{- end }}
  # The hostPort keeps a canary's pod from running beside the one that it replaces.
  ports:
    - { name: metrics, containerPort: {{ int $agent.port }}, hostPort: {{ int $agent.port }}, protocol: TCP }
  readinessProbe:
    httpGet: { path: /readyz, port: metrics }
    periodSeconds: 5
    timeoutSeconds: 5
  livenessProbe:
    httpGet: { path: /healthz, port: metrics }
    periodSeconds: 20
    timeoutSeconds: 10
    failureThreshold: 6
  {{- include "podlease.container" (dict "root" .root "resources" $agent.resources "capabilities" $capabilities "unconfined" (include "podlease.from1.30" .root)) | nindent 2 }}
  volumeMounts:
    - { name: api, mountPath: /api, readOnly: true }
    - { name: bin-dir, mountPath: /opt/cni/bin, readOnly: {{ not $installs }} }
    - { name: conf-dir, mountPath: /etc/cni/net.d, readOnly: {{ not $installs }} }
    - { name: cache-dir, mountPath: /var/lib/cni, readOnly: {{ $onlyReads }} }
    - { name: run, mountPath: /var/run, readOnly: true, mountPropagation: HostToContainer }
    {{- range $name, $dir := include "podlease.runDirs" . | fromYaml }}
    - { name: {{ $name }}, mountPath: {{ $dir }}, readOnly: {{ not (and $.claims (eq $name "run-dir")) }}, mountPropagation: HostToContainer }
    {{- end }}
    {{- with $socketDir }}
    - { name: socket-dir, mountPath: {{ toJson . }}, readOnly: true }
    {{- end }}
    {{- range $index, $dir := $node.dataDirs }}
    - { name: data-dir-{{ $index }}, mountPath: {{ toJson $dir }}, readOnly: {{ $onlyReads }} }
    {{- end }}
{{- end }}
