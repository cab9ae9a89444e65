apiVersion: v1
kind: ServiceAccount
metadata:
  name: windlass-operator
  namespace: windlass-system
  labels: {{ include "windlass.labels" . }}
{{ include "windlass.grant" (list "Role" "windlass-operator") }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [operator]
    verbs: [get, list, watch, create, update, patch]
{{ include "windlass.grant" (list "ClusterRole" "windlass-operator") }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [windlass-system]
    verbs: [get, create, patch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
{{- if has "component" .Values.controllers }}
{{ include "windlass.grant" (list "ClusterRole" "windlass-operator-component") }}
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
{{- end }}
