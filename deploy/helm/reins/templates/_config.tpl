{{/* The settings that the chart itself needs, which config may not set. */}}
{{- define "reins.fixedConfig" -}}
gateway:
  grpcListen: ":7420"
  httpListen: ":7421"
  {{- if .Values.gateway.http.behindTlsProxy }}
  httpBehindTlsProxy: true
  {{- else if .Values.gateway.http.tlsSecret }}
  httpTls: {certFile: /etc/reins/tls/tls.crt, keyFile: /etc/reins/tls/tls.key}
  {{- else }}
  httpTls: {certFile: identity/gateway.pem, keyFile: identity/gateway.pem}
  {{- end }}
approver:
  grpcListen: ":7422"
  {{- if .Values.console.url }}
  listen: ":7423"
  publicUrl: {{ quote .Values.console.url }}
  {{- if .Values.console.tlsSecret }}
  tls: {certFile: /etc/reins/tls/tls.crt, keyFile: /etc/reins/tls/tls.key}
  {{- else }}
  behindTlsProxy: true
  {{- end }}
  {{- else if include "reins.replicated" (list . "approver") }}
  # A standby passes the console's connections over the network.
  listen: ":7423"
  publicUrl: https://localhost:7423
  tls: {certFile: identity/approver.pem, keyFile: identity/approver.key}
  {{- else }}
  listen: 127.0.0.1:7423
  {{- end }}
{{- end }}

{{/* The settings that config may replace. */}}
{{- define "reins.defaultConfig" -}}
gateway:
  publicAddress: {{ include "reins.host" (list . "gateway") }}:7420
{{- if .Values.sandboxes.enabled }}
agents:
  defaults:
    sandbox:
      mode: {{ ternary "off" "all" .Values.gateway.host.enabled | quote }}
      backend: kubernetes
      limits: {memory: 2g, cpus: 2}
      kubernetes: {warmPods: {{ ternary 0 1 .Values.gateway.host.enabled }}}
{{- end }}
{{- end }}

{{- define "reins.config" -}}
{{- mustMergeOverwrite (include "reins.defaultConfig" . | fromYaml) (deepCopy .Values.config) (include "reins.workloadConfig" . | fromJson) (include "reins.fixedConfig" . | fromYaml) | toPrettyJson -}}
{{- end }}

{{- define "reins.configData" -}}
reins.json: |
  {{- include "reins.config" . | nindent 2 }}
exec-approvals.json: |
  {{- include "reins.rules" (list . .Values.rules) | nindent 2 }}
{{- end }}
