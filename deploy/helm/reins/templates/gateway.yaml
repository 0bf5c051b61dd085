{{- $this := list . "gateway" }}
{{- $own := .Values.gateway }}
{{- $name := include "reins.name" $this }}
{{- $approverSecret := include "reins.identitySecret" (list . "approver") | quote }}
{{- $gatewaySecret := include "reins.identitySecret" $this | quote }}
{{- $names := list $name (printf "%s.%s" $name .Release.Namespace) (printf "%s.%s.svc" $name .Release.Namespace) (include "reins.host" $this) }}
{{ include "reins.deployment" $this }}
      containers:
        - {{- include "reins.container" $this | nindent 10 }}
            - {name: REINS_APPROVER_ADDRESS, value: "{{ include "reins.host" (list . "approver") }}:7422"}
            - {name: REINS_DNS_NAMES, value: {{ concat $names $own.http.dnsNames | join "," | quote }}}
            {{- include "reins.sandboxEnv" . | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: http, containerPort: 7421}
            {{- include "reins.metricsPort" . | nindent 12 }}
          {{- include "reins.probes" (dict "httpGet" (dict "path" "/healthz" "port" "http" "scheme" (ternary "HTTP" "HTTPS" $own.http.behindTlsProxy))) | nindent 10 }}
          volumeMounts:
            {{- include "reins.mounts" $this | nindent 12 }}
            {{- include "reins.accountMount" . | nindent 12 }}
            {{- if $own.http.tlsSecret }}
            - {name: tls, mountPath: /etc/reins/tls, readOnly: true}
            {{- end }}
        {{- if $own.host.enabled }}
        - name: host
          command: [reins-node, --local]
          image: {{ $own.host.image | default (include "reins.image" .) | quote }}
          {{- include "reins.containerDefaults" . | nindent 10 }}
          resources: {{ toJson $own.host.resources }}
          env:
            {{- include "reins.env" . | nindent 12 }}
            - {name: REINS_GATEWAY_ADDRESS, value: "localhost:7420"}
            {{- with $own.host.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- include "reins.hostPorts" . | nindent 10 }}
          {{- include "reins.hostProbes" . | nindent 10 }}
          volumeMounts:
            - {name: host-files, mountPath: /var/lib/reins, subPath: state}
            - {name: host-files, mountPath: /home/reins, subPath: home}
            - {name: host-files, mountPath: /tmp, subPath: tmp}
            - {name: config, mountPath: /etc/reins/config, readOnly: true}
            - {name: host-identity, mountPath: /etc/reins/identity, readOnly: true}
            {{- with $own.host.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- end }}
      volumes:
        {{- include "reins.volumes" $this | nindent 8 }}
        {{- include "reins.accountVolume" . | nindent 8 }}
        - name: identity
          projected:
            defaultMode: 0440
            sources:
              - secret:
                  name: {{ include "reins.caSecret" . | quote }}
                  items: [{key: tls.crt, path: ca.pem}, {key: tls.key, path: ca.key}]
              - secret:
                  name: {{ $gatewaySecret }}
                  items:
                    - {key: request-hash.key, path: request-hash.key}
                    {{- if $own.host.enabled }}
                    - {key: node.pub, path: node.pub}
                    {{- end }}
              - secret:
                  name: {{ $approverSecret }}
                  items:
                    {{- range list "ticket.pub" "approver.pub" "console-approver.pub" }}
                    - {key: {{ . }}, path: {{ . }}}
                    {{- end }}
        {{- with $own.http.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- if $own.host.enabled }}
        - {name: host-files, emptyDir: {}}
        - name: host-identity
          projected:
            defaultMode: 0440
            sources:
              - secret: {name: {{ include "reins.caSecret" . | quote }}, items: [{key: tls.crt, path: ca.pem}]}
              - secret: {name: {{ $gatewaySecret }}, items: [{key: node.key, path: node.key}]}
              - secret: {name: {{ $approverSecret }}, items: [{key: ticket.pub, path: ticket.pub}]}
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
    - {name: grpc, port: 7420, targetPort: grpc, appProtocol: tls}
    - {name: http, port: 7421, targetPort: http, appProtocol: {{ ternary "http" "https" $own.http.behindTlsProxy }}}
