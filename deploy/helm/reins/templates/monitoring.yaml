{{- with .Values.metrics }}
{{- range $key := list "podMonitor" "alerts" "dashboard" }}
{{- if and (get $.Values.metrics $key).enabled (not $.Values.metrics.enabled) }}
{{- fail (printf "metrics.%s.enabled needs metrics.enabled" $key) }}
{{- end }}
{{- end }}
{{- $name := include "reins.name" (list $ "metrics") }}
{{- if and .enabled $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "reins.metadata" (list $ "metrics") | nindent 2 }}
spec:
  podSelector:
    {{- include "reins.scraped" $ | nindent 4 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7424}, {port: 7425}]
      {{- with .from }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- if .podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "reins.labelledMetadata" (list $ "metrics" .podMonitor.labels) | nindent 2 }}
spec:
  selector:
    {{- include "reins.scraped" $ | nindent 4 }}
  podMetricsEndpoints:
    - port: metrics
    - port: node-metrics
{{- end }}
{{- if .alerts.enabled }}
{{- $rules := $.Files.Get "files/alerts.yaml" }}
{{- if .podMonitor.enabled }}
{{- $rules = replace `job=~".*reins.*"` (printf `job="%s/%s"` $.Release.Namespace $name) $rules }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "reins.labelledMetadata" (list $ "alerts" .alerts.labels) | nindent 2 }}
spec:
  {{- $rules | nindent 2 }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "reins.labelledMetadata" (list $ "dashboard" .dashboard.labels) | nindent 2 }}
data:
  reins.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
