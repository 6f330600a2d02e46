{{- /*
An upgrade or an uninstall takes the agents' rights away before they have stopped. So a Job then takes
from the Nodes what no agent will keep. It goes by the DaemonSets that exist, and is harmless at any
time, as when kubectl applies it with the rest. Argo CD knows post-delete only if it stands alone.
*/}}
{{- if and .Values.enabled .Values.rbac.create (include "podlease.mayWriteNodes" .) }}
{{- range $name, $hook := dict "podlease-after-upgrade" "post-upgrade,post-rollback" "podlease-after-uninstall" "post-delete" }}
{{- $metadata := include "podlease.labelsWith" (dict "root" $ "name" $name) }}
{{- $metadata = printf "%s\nannotations:\n  helm.sh/hook: %s" $metadata $hook }}
{{- $metadata = printf "%s\n  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed" $metadata }}
{{- if include "podlease.hasPolicy" $ }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  {{- $metadata | nindent 2 }}
    helm.sh/hook-weight: "-3"
spec:
  {{- $rule := "[variables.conditions, variables.taints].all(lists, lists[0].all(entry, entry in lists[1]))" }}
  {{- $message := "podlease's hooks may only remove a condition or a taint" }}
  {{- include "podlease.nodePolicy" (dict "root" $ "account" $name "rule" $rule "message" $message) | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  {{- $metadata | nindent 2 }}
    helm.sh/hook-weight: "-3"
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ toYaml $.Release.Namespace }}
  {{- $metadata | nindent 2 }}
    helm.sh/hook-weight: "-2"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  {{- $metadata | nindent 2 }}
    helm.sh/hook-weight: "-2"
rules:
  {{- include "podlease.readRules" $ | nindent 2 }}
  - apiGroups: [""]
    resources: [nodes, nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  {{- $metadata | nindent 2 }}
    helm.sh/hook-weight: "-1"
{{ include "podlease.grant" (dict "root" $ "role" $name "account" $name) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* kubectl cannot change a Job, nor run one again. */}}
  name: {{ $name }}-{{ list $.Chart.Version $.Chart.AppVersion $.Values | toJson | sha256sum | trunc 8 }}
  namespace: {{ toYaml $.Release.Namespace }}
  {{- $metadata | nindent 2 }}
    helm.sh/hook-output-log-policy: hook-failed
spec:
  # Within the five minutes for which Helm waits.
  activeDeadlineSeconds: 280
  backoffLimit: 3
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels:
        {{- include "podlease.podLabels" (dict "root" $ "name" $name "more" $.Values.podLabels) | nindent 8 }}
    spec:
      restartPolicy: Never
      # So that it starts on a node that has no address to give.
      hostNetwork: true
      {{- with $.Values.priorityClassName }}
      priorityClassName: {{ toYaml . }}
      {{- end }}
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      nodeSelector:
        kubernetes.io/os: linux
      {{- with $.Values.nodeSelector }}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- include "podlease.preferChosenNodes" . | nindent 12 }}
      {{- end }}
      # A pod that tolerated every taint could be sent to a node that is down.
      tolerations:
        - { key: podlease/pod-addresses-unavailable, operator: Exists }
        - { key: node.kubernetes.io/not-ready, operator: Exists }
        - { key: node.kubernetes.io/network-unavailable, operator: Exists }
        - { key: node-role.kubernetes.io/control-plane, operator: Exists }
        - { key: CriticalAddonsOnly, operator: Exists }
        {{- range $.Values.tolerations }}
        {{- if .key }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: clear-nodes
          command:
            - /podlease-agent
            - --clear-nodes
            {{- include "podlease.daemonSetFlags" $ | trim | nindent 12 }}
            {{- include "podlease.apiFlags" $ | nindent 12 }}
          {{- include "podlease.container" (dict "root" $ "resources" $.Values.resources) | nindent 10 }}
          volumeMounts:
            - { name: api, mountPath: /api, readOnly: true }
      volumes:
        {{- include "podlease.apiVolume" $ | nindent 8 }}
{{- end }}
{{- end }}
