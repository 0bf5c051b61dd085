{{/* What pods and containers share. */}}

{{/* The fields of a pod's spec that all have. A container that calls Kubernetes mounts reins.accountVolume. */}}
{{- define "reins.podDefaults" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a component's values. */}}
{{- define "reins.scheduling" -}}
{{- range $key, $value := pick . "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The fields of a container that all have, but for its image. */}}
{{- define "reins.containerDefaults" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "reins.accountVolume" -}}
- name: account
  projected:
    sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3600}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
{{- end }}

{{- define "reins.accountMount" -}}
- {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end }}

{{/* The variables of a service with the mounts config and identity. */}}
{{- define "reins.env" -}}
- {name: REINS_HOME, value: /var/lib/reins/state}
- {name: REINS_CONFIG_DIR, value: /etc/reins/config}
- {name: REINS_IDENTITY_DIR, value: /etc/reins/identity}
- {name: REINS_LOG_LEVEL, value: {{ .Values.logLevel }}}
{{ include "reins.monitoringEnv" . }}
{{- end }}
