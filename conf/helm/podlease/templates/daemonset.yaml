{{- if .Values.enabled }}
{{- include "podlease.check" . }}
{{- $node := include "podlease.node" . | fromYaml }}
{{- range $group := include "podlease.groups" . | fromYamlArray }}
{{- $_ := set $group "root" $ }}
{{- $annotations := dict }}
{{- if .hasAgent }}
{{- $_ := set $annotations "kubectl.kubernetes.io/default-container" "agent" }}
{{- if not (include "podlease.from1.30" $) }}
{{- $_ := set $annotations "container.apparmor.security.beta.kubernetes.io/agent" "unconfined" }}
{{- end }}
{{- end }}
{{- if eq .mode "standalone" }}
{{- $_ := set $annotations "checksum/config" (sha256sum $.Values.networkConfig) }}
{{- end }}
{{- $labels := merge (dict "podlease.io/mode" .shownMode) ($.Values.podLabels | default dict) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .name }}
  namespace: {{ toYaml $.Release.Namespace }}
  {{- include "podlease.labelsWith" (dict "root" $ "name" .name) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .name }}
  {{- with $.Values.minReadySeconds }}
  minReadySeconds: {{ int . }}
  {{- end }}
  updateStrategy:
    {{- if eq $.Values.updateStrategy.type "OnDelete" }}
    type: OnDelete
    {{- else }}
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ ($.Values.updateStrategy.rollingUpdate).maxUnavailable | default $.Values.maxUnavailable | toYaml }}
    {{- end }}
  template:
    metadata:
      labels:
        {{- include "podlease.podLabels" (dict "root" $ "name" .name "more" $labels) | nindent 8 }}
      {{- with merge $annotations ($.Values.podAnnotations | default dict) }}
      annotations:
        {{- include "podlease.strings" . | nindent 8 }}
      {{- end }}
    spec:
      # So that it starts on a node that has no address to give.
      hostNetwork: true
      {{- if .hasAgent }}
      hostPID: true
      {{- end }}
      {{- with $.Values.priorityClassName }}
      priorityClassName: {{ toYaml . }}
      {{- end }}
      serviceAccountName: {{ include "podlease.serviceAccount" $ | toYaml }}
      # The usual place of the token is under /var/run, which for the agent is the node's.
      automountServiceAccountToken: false
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .nodeSelector }}
      nodeSelector:
        {{- include "podlease.strings" . | nindent 8 }}
      {{- end }}
      {{- with .affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- /* The taint outlasts a restart, and only the next agent can take it off. */}}
      {{- $tolerations := $.Values.tolerations | default list }}
      {{- if not (has (dict "operator" "Exists") $tolerations) }}
      {{- $tolerations = append $tolerations (dict "key" "podlease/pod-addresses-unavailable" "operator" "Exists") }}
      {{- end }}
      tolerations:
        {{- toYaml $tolerations | nindent 8 }}
      securityContext:
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
        # Under SELinux, no lesser type may use the node's directories.
        seLinuxOptions:
          type: spc_t
      # The pod becomes ready only once the node is as the values say.
      initContainers:
        - name: install
          {{- include "podlease.installer" (set . "isFirst" true) | nindent 10 }}
      containers:
        {{- if .hasAgent }}
        {{- include "podlease.agent" . | nindent 8 }}
        {{- end }}
        {{- if .syncs }}
        {{- include "podlease.sync" . | nindent 8 }}
        {{- end }}
        # After a swap, it takes the name again whenever Calico, k3s or a package has written its own
        # host-local. Every mode has it, since server-side apply cannot always remove a container.
        - name: keep-installed
          {{- include "podlease.installer" (set . "isFirst" false) | nindent 10 }}
      # A hostPath has no type, since the kubelet would check that, and on Talos it cannot see /opt.
      volumes:
        - name: bin-dir
          hostPath: { path: {{ toJson $node.binDir }} }
        - name: conf-dir
          hostPath: { path: {{ toJson $node.confDir }} }
        - name: cache-dir
          hostPath: { path: /var/lib/cni }
        {{- if ne .hostLocal "swap" }}
        - name: node-root
          hostPath: { path: / }
        {{- end }}
        {{- if .hasAgent }}
        # Never mount this at /run, where CRI-O would write into it.
        - name: run
          hostPath: { path: /run }
        {{- end }}
        {{- range $volume, $dir := include "podlease.runDirs" . | fromYaml }}
        - name: {{ $volume }}
          hostPath: { path: {{ $dir }} }
        {{- end }}
        {{- with include "podlease.socketDir" . }}
        - name: socket-dir
          hostPath: { path: {{ toJson . }} }
        {{- end }}
        {{- if or .hasAgent (eq .mode "remove") }}
        {{- range $index, $dir := $node.dataDirs }}
        - name: data-dir-{{ $index }}
          hostPath: { path: {{ toJson $dir }} }
        {{- end }}
        {{- end }}
        {{- if or .hasAgent .syncs }}
        {{- include "podlease.apiVolume" $ | nindent 8 }}
        {{- end }}
        {{- if eq .mode "standalone" }}
        - name: config
          configMap: { name: podlease }
        {{- end }}
{{- end }}
{{- end }}
