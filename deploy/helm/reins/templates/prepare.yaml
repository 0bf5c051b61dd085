{{/* Before each install and upgrade, a Job checks the settings and makes the keys that don't exist yet. */}}
{{- $this := list . "prepare" }}
{{- $name := include "reins.name" $this }}
{{- $makesKeys := not .Values.gateway.identitySecret }}
{{- define "reins.hook" -}}
{{ include "reins.metadata" . }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "reins.hook" $this | nindent 2 }}
data:
  {{- include "reins.configData" . | nindent 2 }}
  {{- range $pool, $values := .Values.pools }}
  {{- range $file, $text := include "reins.poolData" (list $ $values) | fromYaml }}
  {{ $pool }}.{{ $file }}: {{ quote $text }}
  {{- end }}
  {{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "reins.hook" $this | nindent 2 }}
automountServiceAccountToken: false
{{- if $makesKeys }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "reins.hook" $this | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "reins.hook" $this | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "reins.hook" $this | nindent 2 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- include "reins.selector" $this | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "reins.podDefaults" . | nindent 6 }}
      {{- include "reins.scheduling" (omit .Values.gateway "affinity") | nindent 6 }}
      containers:
        - name: check
          command: [reins-gateway, check, /etc/reins/config]
          image: {{ include "reins.image" . | quote }}
          {{- include "reins.containerDefaults" . | nindent 10 }}
          resources: &small
            requests: {cpu: 10m, memory: 32Mi}
            limits: {cpu: "1", memory: 256Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/reins/config, readOnly: true}
        {{- range $pool, $_ := .Values.pools }}
        - name: check-pool-{{ $pool }}
          command: [reins-gateway, check, /etc/reins/pools/{{ $pool }}]
          image: {{ include "reins.image" $ | quote }}
          {{- include "reins.containerDefaults" $ | nindent 10 }}
          resources: *small
          volumeMounts:
            - {name: pools, mountPath: /etc/reins/pools, readOnly: true}
        {{- end }}
        {{- if $makesKeys }}
        - name: identities
          command: [reins-gateway, identities, --secrets, {{ include "reins.fullname" . | quote }}{{ if or .Values.ca.existingSecret .Values.ca.issuerRef }}, --own-ca{{ end }}]
          image: {{ include "reins.image" . | quote }}
          {{- include "reins.containerDefaults" . | nindent 10 }}
          resources: *small
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- include "reins.accountMount" . | nindent 12 }}
        {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- with .Values.pools }}
        - name: pools
          configMap:
            name: {{ $name }}
            items:
              {{- range $pool, $_ := . }}
              - {key: {{ $pool }}.reins.json, path: {{ $pool }}/reins.json}
              - {key: {{ $pool }}.exec-approvals.json, path: {{ $pool }}/exec-approvals.json}
              {{- end }}
        {{- end }}
        - {name: tmp, emptyDir: {medium: Memory}}
        {{- include "reins.accountVolume" . | nindent 8 }}
