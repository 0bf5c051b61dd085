{{/* The objects that gateway and approver each have one of. */}}
{{- range $name := list "gateway" "approver" }}
{{- $this := list $ $name }}
{{- $own := get $.Values $name }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "reins.metadata" $this | nindent 2 }}
automountServiceAccountToken: false
{{- if and (include "reins.onVolume" $this) (not $own.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "reins.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $own.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: {requests: {storage: {{ quote $own.persistence.size }}}}
{{- end }}
{{- /* For one replica, a budget would only keep its machine from being drained. */}}
{{- if gt (int $own.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "reins.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "reins.selector" $this | nindent 6 }}
{{- end }}
{{- end }}
