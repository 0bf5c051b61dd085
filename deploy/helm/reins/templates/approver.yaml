{{- $this := list . "approver" }}
{{- $own := .Values.approver }}
{{ include "reins.deployment" $this }}
      containers:
        - {{- include "reins.container" $this | nindent 10 }}
            - {name: REINS_GATEWAY_ADDRESS, value: "{{ include "reins.host" (list . "gateway") }}:7420"}
          ports:
            - {name: grpc, containerPort: 7422}
            - {name: console, containerPort: 7423}
            {{- include "reins.metricsPort" . | nindent 12 }}
          # A standby listens too, and holds a connection until some replica is active.
          {{- include "reins.probes" (dict "tcpSocket" (dict "port" "grpc")) | nindent 10 }}
          volumeMounts:
            {{- include "reins.mounts" $this | nindent 12 }}
            {{- if .Values.console.tlsSecret }}
            - {name: tls, mountPath: /etc/reins/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- include "reins.volumes" $this | nindent 8 }}
        - name: identity
          projected:
            defaultMode: 0440
            sources:
              - secret: {name: {{ include "reins.caSecret" . | quote }}, items: [{key: tls.crt, path: ca.pem}]}
              - secret: {name: {{ include "reins.identitySecret" $this | quote }}}
        {{- with .Values.console.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "reins.metadata" $this | nindent 2 }}
  annotations: {{ toJson $own.service.annotations }}
spec:
  type: {{ $own.service.type }}
  selector:
    {{- include "reins.selector" $this | nindent 4 }}
  ports:
    - {name: grpc, port: 7422, targetPort: grpc, appProtocol: tls}
    - {name: console, port: 7423, targetPort: console}
{{- if .Values.console.ingress.enabled }}
{{- $url := urlParse .Values.console.url }}
{{- with .Values.console.ingress }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "reins.metadata" (list $ "console") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $url.hostname }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: {{ $url.path | default "/" | quote }}
            pathType: Prefix
            backend: {service: {name: {{ include "reins.name" $this }}, port: {name: console}}}
{{- end }}
{{- end }}
