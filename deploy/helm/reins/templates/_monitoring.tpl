{{/* The variables for logs and metrics. Each service reads its own address. */}}
{{- define "reins.monitoringEnv" -}}
- {name: REINS_LOG_FORMAT, value: {{ .Values.logFormat }}}
{{- if .Values.metrics.enabled }}
- {name: REINS_GATEWAY_METRICS_LISTEN, value: ":7424"}
- {name: REINS_APPROVER_METRICS_LISTEN, value: ":7424"}
- {name: REINS_NODE_METRICS_LISTEN, value: ":7425"}
{{- end }}
{{- end }}

{{/* An item of a gateway's or an approver's ports. */}}
{{- define "reins.metricsPort" -}}
{{- if .Values.metrics.enabled -}}
- {name: metrics, containerPort: 7424}
{{- end }}
{{- end }}

{{/* A host's ports. */}}
{{- define "reins.hostPorts" -}}
{{- if .Values.metrics.enabled -}}
ports: [{name: node-metrics, containerPort: 7425}]
{{- end }}
{{- end }}

{{/* Only for gateway and approver: hosts export nothing. */}}
{{- define "reins.tracingEnv" -}}
{{- with .Values.tracing }}
{{- if .endpoint -}}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote .endpoint }}}
- {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
- {name: OTEL_TRACES_SAMPLER_ARG, value: {{ quote .sampleRatio }}}
{{- with .headersSecret }}
- name: OTEL_EXPORTER_OTLP_HEADERS
  valueFrom: {secretKeyRef: {name: {{ quote . }}, key: headers}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Selects the pods that serve metrics. */}}
{{- define "reins.scraped" -}}
{{- $components := list "gateway" "approver" }}
{{- range $name, $_ := .Values.pools }}
{{- $components = append $components (printf "pool-%s" $name) }}
{{- end -}}
matchLabels: {app.kubernetes.io/name: reins, app.kubernetes.io/instance: {{ quote .Release.Name }}}
matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: {{ toJson $components }}}]
{{- end }}

{{/* Takes (list $ COMPONENT LABELS). */}}
{{- define "reins.labelledMetadata" -}}
{{- $metadata := include "reins.metadata" (initial .) | fromYaml }}
{{- $_ := merge $metadata.labels (last .) }}
{{- toYaml $metadata }}
{{- end }}
