apiVersion: v1
kind: ServiceAccount
metadata:
  name: windlass-operator
  namespace: windlass-system
  labels: {{ include "windlass.labels" . }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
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
{{- if has "stack" .Values.controllers }}
{{- $groups := "[cloudformation.linki.space, cloudformation.services.k8s.aws.cuppett.dev]" }}
{{ include "windlass.grant" (list "ClusterRole" "windlass-operator-stack") }}
rules:
  - {apiGroups: {{ $groups }}, resources: [stacks], verbs: [get, list, watch, patch]}
  - {apiGroups: {{ $groups }}, resources: [stacks/status], verbs: [patch]}
  - {apiGroups: {{ $groups }}, resources: [stacks/finalizers], verbs: [update]}
  - {apiGroups: [services.k8s.aws.cuppett.dev], resources: [configs], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
  - {apiGroups: [config.openshift.io], resources: [infrastructures], verbs: [get, list, watch]}
{{- end }}
