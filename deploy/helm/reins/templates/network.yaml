{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $gateways := dict "podSelector" (dict "matchLabels" (include "reins.selector" (list $ "gateway") | fromYaml)) }}
{{- $approvers := dict "podSelector" (dict "matchLabels" (include "reins.selector" (list $ "approver") | fromYaml)) }}
{{- $release := dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" "reins" "app.kubernetes.io/instance" $.Release.Name)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "reins.metadata" (list $ "gateway") | nindent 2 }}
spec:
  podSelector: {{ toJson $gateways.podSelector }}
  policyTypes: [Ingress]
  ingress:
    # Replicas choose their ports for each other as they start.
    - from: [{{ toJson $gateways }}]
    - ports: [{port: 7420}, {port: 7421}]
      {{- with .gatewayFrom }}
      from: {{ append . $release | toJson }}
      {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "reins.metadata" (list $ "approver") | nindent 2 }}
spec:
  podSelector: {{ toJson $approvers.podSelector }}
  policyTypes: [Ingress]
  ingress:
    - from: [{{ toJson $approvers }}]
      ports: [{port: 7422}, {port: 7423}]
    - ports: [{port: 7422}]
      {{- if or .approverFrom (eq $.Values.approver.service.type "ClusterIP") }}
      from: {{ append .approverFrom $gateways | toJson }}
      {{- end }}
    {{- if $.Values.console.url }}
    - ports: [{port: 7423}]
      {{- with .consoleFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
