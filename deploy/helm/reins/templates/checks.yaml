{{/* Refuses the values that are each right alone. */}}
{{- with .Values }}
{{- range $name := list "gateway" "approver" }}
{{- if gt (int (get $.Values $name).replicas) 1 }}
{{- if not $.Values.postgresql.existingSecret }}
{{- fail (printf "%s.replicas is above 1, which needs PostgreSQL: set postgresql.existingSecret" $name) }}
{{- else if $.Values.postgresql.moveFromVolumes }}
{{- fail (printf "%s.replicas must be 1 while postgresql.moveFromVolumes is set: raise it in the next upgrade" $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .gateway.host.enabled (gt (int .gateway.replicas) 1) }}
{{- fail "gateway.host.enabled needs gateway.replicas to be 1: with replicas, commands go to sandboxes and nodes" }}
{{- end }}
{{- if and .postgresql.moveFromVolumes (not (and .postgresql.existingSecret .gateway.persistence.enabled .approver.persistence.enabled)) }}
{{- fail "postgresql.moveFromVolumes needs postgresql.existingSecret, and persistence for both services" }}
{{- end }}
{{- if and .ca.existingSecret .ca.issuerRef }}
{{- fail "ca.existingSecret and ca.issuerRef are both set: keep one" }}
{{- else if and .ca.issuerRef (not .ca.issuerRef.name) }}
{{- fail "ca.issuerRef needs a name" }}
{{- end }}
{{- if ne (empty .gateway.identitySecret) (empty .approver.identitySecret) }}
{{- fail "gateway.identitySecret and approver.identitySecret go together: set both" }}
{{- else if and .gateway.identitySecret (not (or .ca.existingSecret .ca.issuerRef)) }}
{{- fail "gateway.identitySecret needs a CA too: set ca.existingSecret or ca.issuerRef" }}
{{- end }}
{{- if and .gateway.http.tlsSecret .gateway.http.behindTlsProxy }}
{{- fail "gateway.http.tlsSecret and gateway.http.behindTlsProxy are both set: keep one" }}
{{- end }}
{{- $providers := len (compact (list .console.tlsSecret .console.behindTlsProxy .console.ingress.enabled)) }}
{{- if and $providers (not .console.url) }}
{{- fail "console.url must be the https:// address that people will open" }}
{{- else if and .console.url (ne $providers 1) }}
{{- fail "console.url needs TLS from exactly one of console.ingress.enabled, console.tlsSecret and console.behindTlsProxy" }}
{{- end }}

{{- $owned := dict
  "gateway" (dict "grpcListen" "gateway.service" "httpListen" "gateway.service" "httpTls" "gateway.http" "httpBehindTlsProxy" "gateway.http")
  "approver" (dict "grpcListen" "approver.service" "listen" "console" "publicUrl" "console.url" "tls" "console" "behindTlsProxy" "console") }}
{{- range $section, $keys := $owned }}
{{- $given := get $.Values.config $section | default dict }}
{{- if not (kindIs "map" $given) }}
{{- fail (printf "config.%s must be an object" $section) }}
{{- end }}
{{- range $key, $instead := $keys }}
{{- if hasKey $given $key }}
{{- fail (printf "config.%s.%s is set by the chart: see the values under %s" $section $key $instead) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* A change of store would leave tokens, nodes and the audit log behind. */}}
{{- $postgresql := .postgresql }}
{{- range $name := list "gateway" "approver" }}
{{- $before := include "reins.storeBefore" (list $ $name) }}
{{- $withoutMove := and $postgresql.existingSecret (not $postgresql.moveFromVolumes) }}
{{- if and (eq $before "volumes") $withoutMove }}
{{- fail "postgresql.existingSecret is set, and the state is on volumes: set postgresql.moveFromVolumes for this upgrade" }}
{{- else if and (eq $before "moving") $withoutMove }}
{{- fail (printf "the %s's move to PostgreSQL has not finished: keep postgresql.moveFromVolumes until its pod is ready, and see the log of its container move-database" $name) }}
{{- else if and (eq $before "postgresql") (not $postgresql.existingSecret) }}
{{- fail "postgresql.existingSecret is empty, and the state is in PostgreSQL: set it again, or uninstall to start afresh" }}
{{- end }}
{{- end }}
{{- end }}
