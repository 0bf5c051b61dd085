{{- with .Values.ca.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "reins.metadata" (list $ "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ printf "Reins CA %s" $.Release.Name | quote }}
  secretName: {{ include "reins.caSecret" $ }}
  issuerRef: {{ toJson . }}
  # Nodes keep the CA with which they joined.
  duration: 175200h
  privateKey: {algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Never}
{{- end }}
