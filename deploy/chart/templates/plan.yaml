{{- if .Values.plan }}
apiVersion: batch/v1
kind: Job
metadata: {{- include "isobar.metadata" . | nindent 2 }}
spec:
  # Exit status 2 means that there are changes, which a retry would only repeat.
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "isobar.labels" . | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "isobar.pod" . | nindent 6 }}
{{- end }}
