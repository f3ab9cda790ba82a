{{- if not .Values.plan }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "isobar.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A host has room for one Pod, because of the port.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {{- include "isobar.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "isobar.labels" . | nindent 8 }}
      annotations:
        isobar-k8s.github.io/cloud-config-checksum: {{ sha256sum .Values.cloudConfig | quote }}
    spec:
      priorityClassName: system-cluster-critical
      {{- include "isobar.pod" . | nindent 6 }}
          ports:
            - name: https
              containerPort: {{ .Values.securePort }}
          # A Node has no address until it is initialised.
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: https, path: /healthz, scheme: HTTPS}
            initialDelaySeconds: 15
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: https, path: /readyz, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
{{- end }}
