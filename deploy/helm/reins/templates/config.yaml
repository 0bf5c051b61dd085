apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "reins.metadata" (list . "config") | nindent 2 }}
data:
  {{- include "reins.configData" . | nindent 2 }}
