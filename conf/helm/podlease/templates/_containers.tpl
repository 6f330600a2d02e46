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
    - --output=/run/podlease/pod-cidrs
    {{- include "podlease.apiFlags" . | nindent 4 }}
  env:
    - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
  {{- include "podlease.container" (dict "root" . "resources" .Values.resources) | nindent 2 }}
  volumeMounts:
    - { name: api, mountPath: /api, readOnly: true }
    - { name: run-dir, mountPath: /run/podlease }
{{- end }}

{{/* The extra dataDirs that need a mount. An observer reads those in /run through that one. */}}
{{- define "podlease.dataDirs" -}}
{{- $dirs := list }}
{{- range .Values.extraDataDirs }}
{{- if not (and (include "podlease.observes" $) (regexMatch "^(/var)?/run/" .)) }}
{{- $dirs = append $dirs . }}
{{- end }}
{{- end }}
{{- toJson $dirs }}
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
    - {{ printf "--runtime-endpoint=%s" . | toYaml }}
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
    # Runtimes name a pod's namespace by either path, and the image has no link between them.
    - { name: run, mountPath: /run, readOnly: true, mountPropagation: HostToContainer }
    - { name: run, mountPath: /var/run, readOnly: true, mountPropagation: HostToContainer }
    {{- range $index, $dir := include "podlease.dataDirs" . | fromJsonArray }}
    - { name: data-dir-{{ $index }}, mountPath: {{ toJson $dir }}, readOnly: {{ $observes }} }
    {{- end }}
{{- end }}
