{{- /* It returns the claims of dead nodes, and serves how full each cluster-wide pool is. No ADD needs it. */}}
{{- if and .Values.enabled (include "podlease.hasClaims" .) }}
{{- $name := "podlease-controller" }}
{{- $labels := include "podlease.labelsWith" (dict "root" . "name" $name) }}
{{- $port := int .Values.clusterPools.port }}
{{- if or .Values.rbac.create .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ toYaml .Release.Namespace }}
  {{- $labels | nindent 2 }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  {{- $labels | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [podlease.io]
    resources: [addressclaims]
    verbs: [get, list, watch, update, delete]
  - apiGroups: [whereabouts.cni.cncf.io]
    resources: [ippools]
    verbs: [get, list, watch, patch]
  - apiGroups: [whereabouts.cni.cncf.io]
    resources: [overlappingrangeipreservations]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  {{- $labels | nindent 2 }}
{{ include "podlease.grant" (dict "root" . "role" $name "account" $name) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ toYaml .Release.Namespace }}
  {{- $labels | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  # Recreate would wait for a pod on a dead node, and a surge for the port of a cluster's only node.
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  template:
    metadata:
      labels:
        {{- /* Scripts find a node's agent by part-of, and must not find this pod too. */}}
        {{- $podLabels := include "podlease.podLabels" (dict "root" . "name" $name "more" .Values.podLabels) | fromYaml }}
        {{- omit $podLabels "app.kubernetes.io/part-of" | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- include "podlease.strings" . | nindent 8 }}
      {{- end }}
    spec:
      # So that it starts even if the pod network is a pool whose addresses a dead node holds.
      hostNetwork: true
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ toYaml . }}
      {{- end }}
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- with .Values.nodeSelector }}
            {{- include "podlease.preferChosenNodes" . | nindent 12 }}
            {{- end }}
            # Root on its node can read its token, which may return any node's claims.
            - weight: 90
              preference:
                matchExpressions:
                  - { key: node-role.kubernetes.io/control-plane, operator: Exists }
      # It must leave a node that is dead, and be able to start on one that has no pod network yet.
      tolerations:
        - { key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30 }
        - { key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300 }
        - { key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule }
        - { key: node.kubernetes.io/network-unavailable, operator: Exists }
        - { key: podlease/pod-addresses-unavailable, operator: Exists }
        - { key: node-role.kubernetes.io/control-plane, operator: Exists }
        - { key: CriticalAddonsOnly, operator: Exists }
        {{- range .Values.tolerations }}
        {{- if and .key (not (hasPrefix "node.kubernetes.io/" (toString .key))) }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          command:
            - /podlease-agent
            - --claims-controller
            - --node-grace={{ .Values.clusterPools.nodeGrace }}
            - --listen={{ if not .Values.agent.listenOnAllAddresses }}[$(NODE_IP)]{{ end }}:{{ $port }}
            {{- include "podlease.apiFlags" . | nindent 12 }}
          env:
            - { name: NODE_IP, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: status.hostIP } } }
          ports:
            - { name: metrics, containerPort: {{ $port }}, hostPort: {{ $port }}, protocol: TCP }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          {{- include "podlease.container" (dict "root" . "resources" .Values.clusterPools.resources) | nindent 10 }}
          volumeMounts:
            - { name: api, mountPath: /api, readOnly: true }
      volumes:
        {{- include "podlease.apiVolume" . | nindent 8 }}
{{- end }}
