{{- if .Values.cloudConfig }}
apiVersion: v1
kind: Secret
metadata: {{- include "isobar.metadata" . | nindent 2 }}
data:
  cloud.conf: {{ b64enc .Values.cloudConfig | quote }}
{{- end }}
