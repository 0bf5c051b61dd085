{{- if dig "workloads" "serviceAccounts" nil (include "reins.config" . | fromJson) }}
{{- $name := printf "%s:%s" .Release.Namespace (include "reins.name" (list . "token-review")) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "reins.labels" (list . "gateway") | nindent 4 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "reins.labels" (list . "gateway") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "reins.name" (list . "gateway") }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
