{{/* What gateway and approver share. Each template takes (list $ COMPONENT). */}}

{{/* Not empty if a service's pods are replicas, of which several can run at once. */}}
{{- define "reins.replicated" -}}
{{- with (first .).Values -}}
{{- if and .postgresql.existingSecret (not (and (eq (last $) "gateway") .gateway.host.enabled)) }}true{{ end -}}
{{- end -}}
{{- end }}

{{/* Not empty if its state is, or is being moved from, a volume. */}}
{{- define "reins.onVolume" -}}
{{- with (first .).Values -}}
{{- if and (get . (last $)).persistence.enabled (or (not .postgresql.existingSecret) .postgresql.moveFromVolumes) }}true{{ end -}}
{{- end -}}
{{- end }}

{{/* Where its state is before this upgrade: none, volumes, moving or postgresql. A move is over once the pod that made it is ready. */}}
{{- define "reins.storeBefore" -}}
{{- $live := lookup "apps/v1" "Deployment" (first .).Release.Namespace (include "reins.name" .) }}
{{- $store := dig "metadata" "annotations" "reins/store" "none" $live }}
{{- $observed := eq (dig "status" "observedGeneration" 0 $live | int) (dig "metadata" "generation" 0 $live | int) }}
{{- if and (eq $store "moving") $observed (dig "status" "updatedReplicas" 0 $live) (dig "status" "readyReplicas" 0 $live) }}postgresql{{ else }}{{ $store }}{{ end -}}
{{- end }}

{{/* Where this upgrade puts it. */}}
{{- define "reins.store" -}}
{{- with (first .).Values -}}
{{- if and .postgresql.moveFromVolumes (ne (include "reins.storeBefore" $) "postgresql") }}moving
{{- else if .postgresql.existingSecret }}postgresql
{{- else if or .gateway.persistence.enabled .approver.persistence.enabled }}volumes
{{- else }}none
{{- end -}}
{{- end -}}
{{- end }}

{{/* A Deployment, down to the fields of its pod's spec. */}}
{{- define "reins.deployment" -}}
{{- $root := first . }}
{{- $own := get $root.Values (last .) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "reins.metadata" . | nindent 2 }}
  annotations:
    reins/store: {{ include "reins.store" . }}
    reins/alone: {{ empty (include "reins.replicated" .) | quote }}
spec:
  replicas: {{ $own.replicas }}
  {{- /* No pod can start beside one that has the database to itself. */}}
  {{- $wasAlone := lookup "apps/v1" "Deployment" $root.Release.Namespace (include "reins.name" .) | dig "metadata" "annotations" "reins/alone" "" }}
  {{- if and (include "reins.replicated" .) (not $root.Values.postgresql.moveFromVolumes) (ne $wasAlone "true") }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- else }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "reins.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "reins.selector" . | fromYaml) $own.podLabels | toYaml | nindent 8 }}
      annotations:
        # Only these settings are read once. The rest apply without a restart.
        {{- $config := include "reins.config" $root | fromJson }}
        reins/config: {{ list (get $config (last .)) $config.gateway.replicaSilenceSeconds | toJson | sha256sum | quote }}
        kubectl.kubernetes.io/default-container: {{ last . }}
        {{- with $own.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "reins.name" . }}
      # The preStop sleep, 20 s for calls in progress, and the handover.
      terminationGracePeriodSeconds: 45
      {{- include "reins.podDefaults" $root | nindent 6 }}
      {{- include "reins.scheduling" $own | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "reins.selector" $ | nindent 14 }}
        {{- end }}
      {{- if $root.Values.postgresql.moveFromVolumes }}
      initContainers:
        - name: move-database
          command: [reins-{{ last . }}, --move-database]
          image: {{ include "reins.image" $root | quote }}
          {{- include "reins.containerDefaults" $root | nindent 10 }}
          resources: {{ toJson $own.resources }}
          env:
            - {name: REINS_HOME, value: /var/lib/reins/state}
            {{- include "reins.databaseEnv" . | nindent 12 }}
            {{- with $own.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/reins}
            - {name: tmp, mountPath: /tmp}
            {{- with $own.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      {{- end }}
{{- end }}

{{- define "reins.databaseEnv" -}}
{{- with (first .).Values.postgresql }}
{{- if .existingSecret -}}
- name: REINS_DATABASE_URL
  valueFrom: {secretKeyRef: {name: {{ quote .existingSecret }}, key: {{ get . (printf "%sKey" (last $)) | quote }}}}
{{- end }}
{{- end }}
{{- if include "reins.replicated" . }}
- name: REINS_REPLICA_ADDRESS
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
{{- end }}
{{- end }}

{{/* A service's container, down to the items of its env. */}}
{{- define "reins.container" -}}
{{- $root := first . }}
{{- $own := get $root.Values (last .) -}}
name: {{ last . }}
command: [reins-{{ last . }}]
image: {{ include "reins.image" $root | quote }}
{{ include "reins.containerDefaults" $root }}
resources: {{ toJson $own.resources }}
{{- if or (include "reins.replicated" .) (dig "host" "enabled" false $own) }}
# It serves until it has left the Service's endpoints, and its host has reported the last results.
lifecycle:
  preStop: {sleep: {seconds: 5}}
{{- end }}
env:
  {{- include "reins.env" $root | nindent 2 }}
  {{- include "reins.tracingEnv" $root | nindent 2 }}
  {{- include "reins.databaseEnv" . | nindent 2 }}
  {{- with $own.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "reins.mounts" -}}
- {name: state, mountPath: /var/lib/reins}
- {name: tmp, mountPath: /tmp}
- {name: config, mountPath: /etc/reins/config, readOnly: true}
- {name: identity, mountPath: /etc/reins/identity, readOnly: true}
{{- with (get (first .).Values (last .)).extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* All of reins.mounts's volumes but identity. */}}
{{- define "reins.volumes" -}}
{{- $own := get (first .).Values (last .) -}}
- name: state
  {{- if include "reins.onVolume" . }}
  persistentVolumeClaim: {claimName: {{ $own.persistence.existingClaim | default (include "reins.name" .) | quote }}}
  {{- else }}
  emptyDir: {}
  {{- end }}
- {name: tmp, emptyDir: {}}
- name: config
  configMap: {name: {{ include "reins.name" (list (first .) "config") }}, defaultMode: 0444}
{{- with $own.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Takes a probe's action. None depends on the database, whose outage no restart would mend. */}}
{{- define "reins.probes" -}}
startupProbe: {{ merge (dict "periodSeconds" 1 "timeoutSeconds" 3 "failureThreshold" 600) . | toJson }}
readinessProbe: {{ merge (dict "periodSeconds" 3 "timeoutSeconds" 3 "failureThreshold" 3) . | toJson }}
livenessProbe: {{ merge (dict "periodSeconds" 10 "timeoutSeconds" 5 "failureThreshold" 6) . | toJson }}
{{- end }}

{{/* The probe of a host's container. It has no liveness probe, since a restart would end its commands. */}}
{{- define "reins.hostProbes" -}}
readinessProbe:
  exec: {command: [reins-node, ready]}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
