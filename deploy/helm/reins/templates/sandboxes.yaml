{{- define "reins.sandboxNamespace" -}}
{{- $name := printf "%s-%s" .Release.Namespace (include "reins.fullname" .) -}}
{{- if gt (len $name) 53 }}{{ $name = printf "%s-%s" (trunc 44 $name) (sha256sum $name | trunc 8) }}{{ end -}}
{{- .Values.sandboxes.namespace | default (printf "%s-sandboxes" $name) -}}
{{- end }}

{{/* The variable that tells the gateway where to make pods. */}}
{{- define "reins.sandboxEnv" -}}
{{- if .Values.sandboxes.enabled -}}
- name: REINS_PODS
  value: {{ dict
    "namespace" (include "reins.sandboxNamespace" .) "owner" (include "reins.name" (list . "sandboxes")) "maxPods" .Values.sandboxes.maxPods
    "listen" ":7426" "service" (printf "%s:7426" (include "reins.host" (list . "sandboxes")))
    "image" (include "reins.image" .) "pullPolicy" .Values.image.pullPolicy "pullSecrets" .Values.image.pullSecrets
    "securityContext" .Values.podSecurityContext | toJson | quote }}
{{- end }}
{{- end }}

{{- if .Values.sandboxes.enabled }}
{{- $this := list . "sandboxes" }}
{{- $name := include "reins.name" $this }}
{{- $namespace := include "reins.sandboxNamespace" . }}
{{- $there := set (include "reins.metadata" $this | fromYaml) "namespace" $namespace }}
{{- $gateways := include "reins.selector" (list . "gateway") | fromYaml }}
{{- $pods := dict "reins/sandbox-of" $name }}
{{- if eq $namespace .Release.Namespace }}
{{- fail "sandboxes.namespace must not be the release's: whoever makes pods there can mount the approver's keys" }}
{{- end }}
{{- if not .Values.sandboxes.namespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    {{- include "reins.labels" $this | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # The agents' Secrets and volume claims are in it.
    helm.sh/resource-policy: keep
{{- end }}
---
# It owns the pods, which therefore outlast an upgrade, and end with the release.
apiVersion: v1
kind: ConfigMap
metadata: {{ toJson $there }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $there }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $there }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "reins.name" (list . "gateway") }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "reins.metadata" $this | nindent 2 }}
spec:
  selector: {{ toJson $gateways }}
  ports: [{name: grpc, port: 7426, appProtocol: tls}]
---
# It is kept, since commands would otherwise have the network while an uninstall ends them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ merge (dict "annotations" (dict "helm.sh/resource-policy" "keep")) $there | toJson }}
spec:
  podSelector: {matchLabels: {{ toJson $pods }}}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 7426}]
      to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}}
          podSelector: {matchLabels: {{ toJson $gateways }}}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "reins.metadata" $this | nindent 2 }}
spec:
  podSelector: {matchLabels: {{ toJson $gateways }}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7426}]
      from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $namespace }}}}
          podSelector: {matchLabels: {{ toJson $pods }}}
{{- end }}
{{- end }}
