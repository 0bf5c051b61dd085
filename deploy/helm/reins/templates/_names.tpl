{{/* Names and labels. A template that takes a component takes (list $ "gateway"). */}}

{{- define "reins.fullname" -}}
{{- ternary .Release.Name (printf "%s-reins" .Release.Name) (contains "reins" .Release.Name) | replace "." "-" -}}
{{- end }}

{{- define "reins.name" -}}
{{- printf "%s-%s" (include "reins.fullname" (first .)) (last .) -}}
{{- end }}

{{- define "reins.selector" -}}
app.kubernetes.io/name: reins
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . | quote }}
{{- end }}

{{- define "reins.labels" -}}
{{ include "reins.selector" . }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
helm.sh/chart: {{ printf "reins-%s" (first .).Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The name, namespace and labels of a component's object. */}}
{{- define "reins.metadata" -}}
name: {{ include "reins.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "reins.labels" . | nindent 2 }}
{{- end }}

{{/* The host name of a component's Service. */}}
{{- define "reins.host" -}}
{{- printf "%s.%s.svc.%s" (include "reins.name" .) (first .).Release.Namespace (first .).Values.clusterDomain -}}
{{- end }}

{{- define "reins.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{/* The Secret whose tls.crt is the gateway's CA. Only the gateway may have its tls.key. */}}
{{- define "reins.caSecret" -}}
{{- .Values.ca.existingSecret | default (include "reins.name" (list . "ca")) -}}
{{- end }}

{{- define "reins.identitySecret" -}}
{{- (get (first .).Values (last .)).identitySecret | default (include "reins.name" .) -}}
{{- end }}
