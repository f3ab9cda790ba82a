{{- define "isobar.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name }}
    namespace: {{ .Release.Namespace }}
{{- end -}}
{{- $args := join " " .Values.args -}}
{{- $named := regexFind "--leader-elect-resource-name[= ][^ ]+" $args -}}
{{- $leases := list (regexReplaceAll "^[^= ]+[= ]" $named "" | default "cloud-controller-manager") -}}
{{- if contains "--enable-leader-migration" $args -}}
{{- $leases = append $leases "cloud-provider-extraction-migration" -}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "isobar.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}
rules:
  - {apiGroups: [""], resources: [nodes, services], verbs: [list, watch]}
  {{- if not .Values.plan }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch, delete]}
  - {apiGroups: [""], resources: [nodes/status, services/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # To check who asks for metrics.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .Release.Name }}
{{ include "isobar.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}
  namespace: kube-system
# A create cannot be limited to one name.
rules:
  {{- if eq .Values.provider "gce" }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [ingress-uid], verbs: [get]}
  {{- if not .Values.plan }}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  {{- end }}
  {{- end }}
  {{- if not .Values.plan }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: {{ toJson $leases }}, verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .Release.Name }}
{{ include "isobar.subjects" . }}
