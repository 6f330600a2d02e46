{{/* What every container has. Takes the root context, resources and capabilities. */}}
{{- define "podlease.container" -}}
{{- $image := .root.Values.image -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .root.Chart.AppVersion) | toYaml }}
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

{{/* DAC_OVERRIDE, because some installers leave /opt/cni/bin to a user other than root. */}}
{{- define "podlease.installer" -}}
{{ include "podlease.container" (dict "root" . "resources" .Values.resources "capabilities" (list "DAC_OVERRIDE")) }}
volumeMounts:
  - { name: bin-dir, mountPath: /opt/cni/bin }
  {{- if eq .Values.mode "standalone" }}
  - { name: conf-dir, mountPath: /etc/cni/net.d }
  - { name: config, mountPath: /config, readOnly: true }
  {{- else if .Values.restoreHostLocal }}
  - { name: conf-dir, mountPath: /etc/cni/net.d, readOnly: true }
  - { name: cache-dir, mountPath: /var/lib/cni, readOnly: true }
  {{- end }}
{{- end }}

{{- define "podlease.apiFlags" -}}
- --token-file=/api/token
- --ca-file=/api/ca.crt
{{- with .Values.apiServer }}
- {{ printf "--api-server=%s" . | toYaml }}
{{- else }}
# Where kube-proxy does not run, add --api-server=https://HOST:6443
{{- end }}
{{- end }}

{{- define "podlease.sync" -}}
- name: sync
  command:
    - /podlease-sync
    # A reboot empties /run, so a node that was deleted while it was down cannot come back
    # leasing from its old podCIDR.
    - --output=/run/podlease/pod-cidrs
    {{- include "podlease.apiFlags" . | nindent 4 }}
  env:
    - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
  {{- include "podlease.container" (dict "root" . "resources" .Values.resources) | nindent 2 }}
  volumeMounts:
    - { name: api, mountPath: /api, readOnly: true }
    - { name: run-dir, mountPath: /run/podlease }
{{- end }}

{{/*
What the agent must see under the name /run, by volume. The whole of the node's /run cannot go
there: CRI-O would put its .containerenv in it, and systemd would take the node for a container.
*/}}
{{- define "podlease.runDirs" -}}
run-netns: /run/netns
run-flannel: /run/flannel
{{- if eq .Values.preset "containerd" }}
run-containerd: /run/containerd
{{- end }}
{{- if or (ne .Values.mode "observe") (include "podlease.syncs" .) }}
run-dir: /run/podlease
{{- end }}
{{- end }}

{{- define "podlease.agent" -}}
{{- $agent := .Values.agent }}
{{- $observes := not (empty (include "podlease.observes" .)) }}
{{- $capabilities := list "SYS_ADMIN" "NET_ADMIN" "SYS_PTRACE" (ternary "DAC_READ_SEARCH" "DAC_OVERRIDE" $observes) -}}
- name: agent
  command:
    - /podlease-agent
    - --listen={{ if not $agent.listenOnAllAddresses }}[$(NODE_IP)]{{ end }}:{{ int $agent.port }}
    - {{ printf "--grace=%s" $agent.grace | toYaml }}
    {{- if $observes }}
    - --observe
    {{- end }}
    {{- if $agent.taint }}
    - --taint
    {{- end }}
    {{- with (include "podlease.node" . | fromYaml).runtimeEndpoint }}
    - {{ printf "--runtime-endpoint=/var%s" (trimPrefix "unix://" . | trimPrefix "/var") | toYaml }}
    {{- end }}
    {{- include "podlease.apiFlags" . | nindent 4 }}
  env:
    - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
    - { name: NODE_IP, valueFrom: { fieldRef: { fieldPath: status.hostIP } } }
    - { name: POD_UID, valueFrom: { fieldRef: { fieldPath: metadata.uid } } }
  ports:
    - { name: metrics, containerPort: {{ int $agent.port }}, protocol: TCP }
  readinessProbe:
    httpGet: { path: /readyz, port: metrics }
    periodSeconds: 5
    timeoutSeconds: 5
  livenessProbe:
    httpGet: { path: /healthz, port: metrics }
    periodSeconds: 20
    timeoutSeconds: 10
    failureThreshold: 6
  {{- include "podlease.container" (dict "root" . "resources" $agent.resources "capabilities" $capabilities "unconfined" (include "podlease.from1.30" .)) | nindent 2 }}
  volumeMounts:
    - { name: api, mountPath: /api, readOnly: true }
    - { name: bin-dir, mountPath: /opt/cni/bin, readOnly: {{ $observes }} }
    - { name: conf-dir, mountPath: /etc/cni/net.d, readOnly: {{ $observes }} }
    - { name: cache-dir, mountPath: /var/lib/cni, readOnly: {{ $observes }} }
    - { name: run, mountPath: /var/run, readOnly: true, mountPropagation: HostToContainer }
    {{- range $name, $dir := include "podlease.runDirs" . | fromYaml }}
    - { name: {{ $name }}, mountPath: {{ $dir }}, readOnly: true, mountPropagation: HostToContainer }
    {{- end }}
    {{- range $index, $dir := .Values.extraDataDirs }}
    - { name: data-dir-{{ $index }}, mountPath: {{ toJson $dir }}, readOnly: {{ $observes }} }
    {{- end }}
{{- end }}
