{{- if and .Values.restoreHostLocal (ne .Values.mode "swap") }}
{{- fail "restoreHostLocal needs mode=swap" }}
{{- end }}
{{- $name := include "podlease.daemonSet" . }}
{{- $node := include "podlease.node" . | fromYaml }}
{{- $standalone := eq .Values.mode "standalone" }}
{{- $swaps := include "podlease.swaps" . }}
{{- $hasAgent := include "podlease.hasAgent" . }}
{{- /*
Helm 4 cannot remove a container that kubectl once applied. So a rollback keeps the swap's containers
and changes their commands.
*/}}
{{- $action := empty $swaps | ternary "uninstall" "install, --as-host-local" }}
{{- include "podlease.refuseLeftovers" . }}
{{- $labels := dict "app.kubernetes.io/name" $name "app.kubernetes.io/part-of" "podlease" }}
{{- $annotations := dict }}
{{- if $hasAgent }}
{{- $_ := set $annotations "kubectl.kubernetes.io/default-container" "agent" }}
{{- if not (include "podlease.from1.30" .) }}
{{- $_ := set $annotations "container.apparmor.security.beta.kubernetes.io/agent" "unconfined" }}
{{- end }}
{{- end }}
{{- if $standalone }}
{{- $_ := set $annotations "checksum/config" (sha256sum .Values.networkConfig) }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ toYaml .Release.Namespace }}
  {{- include "podlease.labels" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ toYaml .Values.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- include "podlease.strings" (merge $labels (.Values.podLabels | default dict)) | nindent 8 }}
      {{- with merge $annotations (.Values.podAnnotations | default dict) }}
      annotations:
        {{- include "podlease.strings" . | nindent 8 }}
      {{- end }}
    spec:
      # So that it starts on a node that has no address to give.
      hostNetwork: true
      {{- if $hasAgent }}
      hostPID: true
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ toYaml . }}
      {{- end }}
      serviceAccountName: podlease
      # The usual place of the token is under /var/run, which for the agent is the node's.
      automountServiceAccountToken: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- include "podlease.strings" . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
        # Under SELinux, no lesser type may use the node's directories.
        seLinuxOptions:
          type: spc_t
      {{- if ne .Values.mode "observe" }}
      # The pod becomes ready only once this has succeeded.
      initContainers:
        - name: install
          {{- if $standalone }}
          command: [/podlease, install, --conf, /config/10-podlease.conflist]
          {{- else }}
          command: [/podlease, {{ $action }}]
          {{- end }}
          {{- include "podlease.installer" . | nindent 10 }}
      {{- end }}
      containers:
        {{- if $hasAgent }}
        {{- include "podlease.agent" . | nindent 8 }}
        {{- end }}
        {{- if include "podlease.syncs" . }}
        {{- include "podlease.sync" . | nindent 8 }}
        {{- end }}
        {{- if eq .Values.mode "swap" }}
        {{- if $swaps }}
        # Takes the name again whenever Calico, k3s or a package has written its own host-local.
        {{- else }}
        # What it keeps installed is host-local.
        {{- end }}
        - name: keep-installed
          command: [/podlease, {{ $action }}, --interval={{ if $swaps }}30s{{ else }}24h{{ end }}]
          {{- include "podlease.installer" . | nindent 10 }}
        {{- end }}
      volumes:
        - name: bin-dir
          hostPath:
            path: {{ toYaml $node.binDir }}
            type: {{ ternary "DirectoryOrCreate" "Directory" $standalone }}
        - name: conf-dir
          hostPath:
            path: {{ toYaml $node.confDir }}
            type: {{ eq .Values.mode "observe" | ternary "Directory" "DirectoryOrCreate" }}
        # A node lacks this until its first pod with an address.
        - name: cache-dir
          hostPath: { path: /var/lib/cni, type: DirectoryOrCreate }
        {{- if $hasAgent }}
        # Never mount this at /run, where CRI-O would write into it.
        - name: run
          hostPath: { path: /run, type: Directory }
        {{- range $volume, $dir := include "podlease.runDirs" . | fromYaml }}
        - name: {{ $volume }}
          hostPath: { path: {{ $dir }}, type: DirectoryOrCreate }
        {{- end }}
        {{- range $index, $dir := .Values.extraDataDirs }}
        - name: data-dir-{{ $index }}
          hostPath: { path: {{ toJson $dir }}, type: DirectoryOrCreate }
        {{- end }}
        - name: api
          projected:
            sources:
              - serviceAccountToken: { path: token }
              - configMap:
                  name: kube-root-ca.crt
                  items: [{ key: ca.crt, path: ca.crt }]
        {{- end }}
        {{- if $standalone }}
        - name: config
          configMap: { name: podlease }
        {{- end }}
