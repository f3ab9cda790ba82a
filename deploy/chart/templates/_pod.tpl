{{- define "isobar.labels" -}}
app.kubernetes.io/name: isobar
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "isobar.metadata" -}}
name: {{ .Release.Name }}
namespace: {{ .Release.Namespace }}
labels: {{- include "isobar.labels" . | nindent 2 }}
{{- end }}

{{/* What the controller manager and the plan share. The container comes last, so that callers can add to it. */}}
{{- define "isobar.pod" -}}
serviceAccountName: {{ .Release.Name }}
# No pod network exists yet, and the metadata server may answer only the host.
hostNetwork: true
dnsPolicy: Default
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- if .Values.cloudConfig }}
volumes:
  - name: cloud-config
    secret:
      secretName: {{ .Release.Name }}
{{- end }}
containers:
  - name: cloud-controller-manager
    image: {{ quote .Values.image }}
    args:
      {{- if .Values.plan }}
      - plan
      {{- end }}
      {{- range .Values.args }}
      - {{ quote . }}
      {{- end }}
      # These come last and win, because the roles, probes and volumes depend on them.
      - --cloud-provider={{ .Values.provider }}
      - --use-service-account-credentials=false
      - --secure-port={{ .Values.securePort }}
      {{- if .Values.cloudConfig }}
      - --cloud-config=/etc/isobar/cloud.conf
      {{- end }}
    env: {{ toJson .Values.env }}
    resources: {{ toJson .Values.resources }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    {{- if .Values.cloudConfig }}
    volumeMounts:
      - {name: cloud-config, mountPath: /etc/isobar, readOnly: true}
    {{- end }}
{{- end }}
