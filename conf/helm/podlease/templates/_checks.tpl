{{/* Refuses the values that the schema admits one by one, and that cannot work together. */}}
{{- define "podlease.check" -}}
{{- $canary := .Values.canary }}
{{- if and $canary.mode (not $canary.nodeSelector) }}
{{- fail "canary.mode needs a canary.nodeSelector" }}
{{- end }}
{{- if and $canary.mode (eq .Values.mode "remove") }}
{{- fail "mode remove is for every node, so leave canary.mode empty" }}
{{- end }}
{{- range keys ($canary.nodeSelector | default dict) }}
{{- if hasKey ($.Values.nodeSelector | default dict) . }}
{{- fail (printf "the label %s is in both nodeSelector and canary.nodeSelector, so a node without it would have no pod to take it back" .) }}
{{- end }}
{{- end }}
{{- if and (include "podlease.isStandalone" .) (eq .Values.preset "k3s") }}
{{- fail "the preset k3s is for k3s's own flannel, which mode standalone cannot replace; start k3s with --flannel-backend=none, and use the preset containerd" }}
{{- end }}
{{- if and (include "podlease.isStandalone" .) (not (.Values.networkConfig | default "" | fromJson).plugins) }}
{{- fail "networkConfig must be a JSON object with a list of plugins" }}
{{- end }}
{{- if include "podlease.isStandalone" . }}
{{- $dirs := append (include "podlease.node" . | fromYaml).dataDirs "/run/flannel" }}
{{- range (fromJson .Values.networkConfig).plugins }}
{{- $file := dig "ipam" "podCIDRFile" "" . | toString }}
{{- if and $file (ne $file "/run/podlease/pod-cidrs") (not (has (dir $file) $dirs)) }}
{{- fail (printf "networkConfig has the podCIDRFile %q, but podlease-sync writes /run/podlease/pod-cidrs; if another program writes yours, add its directory to extraDataDirs" $file) }}
{{- end }}
{{- end }}
{{- end }}
{{- if eq .Values.serviceAccount.name "default" }}
{{- fail "serviceAccount.name must not be default, which other pods share" }}
{{- end }}
{{- if and .Values.agent.taint (include "podlease.hasAgent" .) .Values.rbac.create (not (include "podlease.mayWriteNodes" .)) }}
{{- fail "agent.taint needs the admission policy, and so Kubernetes 1.30; or set rbac.allowUnconfined, which lets any node's token change every Node" }}
{{- end }}
{{- if and .Values.clusterPools.enabled (ne .Values.mode "remove") }}
{{- if not .Values.agent.enabled }}
{{- fail "clusterPools.enabled=true needs agent.enabled=true, since it is the agent that claims each address" }}
{{- end }}
{{- if and .Values.rbac.create (not (include "podlease.mayWriteNodes" .)) }}
{{- fail "clusterPools.enabled=true needs the admission policy, and so Kubernetes 1.30; or set rbac.allowUnconfined, which lets any node's token change every node's claims, and every Node" }}
{{- end }}
{{- end }}
{{- if and (include "podlease.hasClaims" .) (eq (int .Values.clusterPools.port) (int .Values.agent.port)) }}
{{- fail "clusterPools.port must differ from agent.port, since the controller shares a node with an agent" }}
{{- end }}
{{- if eq .Values.serviceAccount.name "podlease-controller" }}
{{- fail "serviceAccount.name must not be podlease-controller, which may return any node's claims" }}
{{- end }}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) }}
{{- fail "serviceAccount.create=false needs a serviceAccount.name" }}
{{- end }}
{{- end }}
