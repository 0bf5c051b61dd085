{{- range $name, $pool := .Values.pools }}
{{- $this := list $ (printf "pool-%s" $name) }}
{{- $kind := $pool.kind | default "Deployment" }}
{{- $drain := int (dig "drainSeconds" 300 $pool) }}
{{- if and (eq $kind "DaemonSet") (hasKey $pool "replicas") }}
{{- fail (printf "pools.%s.replicas means nothing for a DaemonSet: use nodeSelector" $name) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "reins.metadata" $this | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "reins.metadata" $this | nindent 2 }}
data:
  {{- include "reins.poolData" (list $ $pool) | nindent 2 }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  {{- include "reins.metadata" $this | nindent 2 }}
spec:
  {{- if eq $kind "Deployment" }}
  replicas: {{ int (dig "replicas" 1 $pool) }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  {{- end }}
  selector:
    matchLabels:
      {{- include "reins.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "reins.selector" $this | fromYaml) ($pool.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{ $pool.podAnnotations | default dict | toJson }}
    spec:
      serviceAccountName: {{ include "reins.name" $this }}
      # After the drain, it ends what still runs and reports that.
      terminationGracePeriodSeconds: {{ add $drain 15 }}
      {{- $defaults := include "reins.podDefaults" $ | fromYaml }}
      {{- with $pool.podSecurityContext }}{{ $_ := set $defaults "securityContext" . }}{{ end }}
      {{- toYaml $defaults | nindent 6 }}
      {{- include "reins.scheduling" $pool | nindent 6 }}
      containers:
        - name: node
          command:
            - reins-node
            - --pool={{ $name }}
            - --gateway={{ include "reins.host" (list $ "gateway") }}:7420
            - --token-file=/etc/reins/pool/token
            - --trust=/etc/reins/pool
            - --drain={{ $drain }}s
            {{- with $pool.mode }}
            - --mode={{ . }}
            {{- end }}
          image: {{ $pool.image | default (include "reins.image" $) | quote }}
          {{- $defaults = include "reins.containerDefaults" $ | fromYaml }}
          {{- with $pool.securityContext }}{{ $_ := set $defaults "securityContext" . }}{{ end }}
          {{- toYaml $defaults | nindent 10 }}
          resources: {{ $pool.resources | default (dict "requests" (dict "cpu" "100m" "memory" "128Mi") "limits" (dict "cpu" "2" "memory" "2Gi")) | toJson }}
          env:
            - {name: HOME, value: /home/reins}
            - {name: REINS_HOME, value: /var/lib/reins/state}
            - {name: REINS_CONFIG_DIR, value: /etc/reins/config}
            - {name: REINS_LOG_LEVEL, value: {{ $.Values.logLevel }}}
            {{- include "reins.monitoringEnv" $ | nindent 12 }}
            {{- with $pool.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- include "reins.hostPorts" $ | nindent 10 }}
          {{- include "reins.hostProbes" $ | nindent 10 }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/reins}
            - {name: home, mountPath: /home/reins}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/reins/config, readOnly: true}
            - {name: pool, mountPath: /etc/reins/pool, readOnly: true}
            {{- with $pool.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: config
          configMap: {name: {{ include "reins.name" $this }}, defaultMode: 0444}
        - name: pool
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 600, audience: {{ dig "workloads" "audience" "" $.Values.config | default "reins" | quote }}}
              - secret: {name: {{ include "reins.caSecret" $ | quote }}, items: [{key: tls.crt, path: ca.pem}]}
              - secret: {name: {{ include "reins.identitySecret" (list $ "approver") | quote }}, items: [{key: ticket.pub, path: ticket.pub}]}
        {{- with $pool.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if and (eq $kind "Deployment") (gt (int (dig "replicas" 1 $pool)) 1) }}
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
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "reins.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "reins.selector" $this | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{podSelector: {matchLabels: {{ include "reins.selector" (list $ "gateway") | fromYaml | toJson }}}}]
      ports: [{port: 7420}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- with $pool.egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- end }}
