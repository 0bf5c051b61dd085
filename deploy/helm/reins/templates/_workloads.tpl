{{/* What the values under agents and pools add to the settings. */}}

{{- define "reins.workloadConfig" -}}
{{- $accounts := dict }}
{{- $entries := dict }}
{{- range $name, $pool := .Values.pools }}
{{- $account := printf "%s/%s" $.Release.Namespace (include "reins.name" (list $ (printf "pool-%s" $name))) }}
{{- $_ := set $accounts $account (dict "pool" $name "labels" ($pool.labels | default dict) "perNode" (eq ($pool.kind | default "") "DaemonSet")) }}
{{- end }}
{{- range $id, $agent := .Values.agents }}
{{- range $agent.serviceAccounts }}
{{- $account := ternary . (printf "%s/%s" $.Release.Namespace .) (contains "/" .) }}
{{- if or (hasKey $accounts $account) (dig "workloads" "serviceAccounts" $account nil $.Values.config) }}
{{- fail (printf "agents.%s.serviceAccounts has %s, which is mapped already" $id $account) }}
{{- end }}
{{- $_ := set $accounts $account (dict "agent" $id) }}
{{- end }}
{{- $exec := merge (pick $agent "mode" "approverGroup") (deepCopy ($agent.exec | default dict)) }}
{{- $sandbox := dict }}
{{- with $agent.mode }}{{ $_ := set $sandbox "execMode" . }}{{ end }}
{{- with $agent.sandbox }}{{ $_ := set $sandbox "kubernetes" . }}{{ end }}
{{- $_ := set $entries $id (dict "tools" (dict "exec" $exec) "sandbox" $sandbox) }}
{{- end }}
{{- $config := dict }}
{{- with $accounts }}{{ $_ := set $config "workloads" (dict "serviceAccounts" .) }}{{ end }}
{{- with $entries }}{{ $_ := set $config "agents" (dict "entries" .) }}{{ end }}
{{- toJson $config }}
{{- end }}

{{/* Takes (list $ RULES), and adds each agent's lists to that exec-approvals.json. */}}
{{- define "reins.rules" -}}
{{- $rules := deepCopy (last . | default dict) }}
{{- range $id, $agent := (first .).Values.agents }}
{{- range $list, $items := pick $agent "presets" "allowlist" "asklist" "denylist" }}
{{- $all := concat (dig "agents" $id $list list $rules) $items }}
{{- $rules = mustMergeOverwrite $rules (dict "agents" (dict $id (dict $list $all))) }}
{{- end }}
{{- end }}
{{- toPrettyJson $rules }}
{{- end }}

{{/* Takes (list $ POOL), and gives the pool's files. */}}
{{- define "reins.poolData" -}}
{{- $pool := last . -}}
reins.json: {{ $pool.config | default dict | toPrettyJson | quote }}
exec-approvals.json: {{ include "reins.rules" (list (first .) $pool.rules) | quote }}
{{- end }}
