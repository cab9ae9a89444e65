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
{{- if has "rollout" .Values.controllers }}
{{ include "windlass.grant" (list "ClusterRole" "windlass-operator-rollout") }}
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch, patch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, watch, patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, patch]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch]}
{{ include "windlass.grant" (list "Role" "windlass-operator-rollout") }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [digest-key], verbs: [create, patch]}
{{- end }}
{{- if has "authproxy" .Values.controllers }}
{{ include "windlass.grant" (list "ClusterRole" "windlass-operator-authproxy") }}
rules:
  - {apiGroups: [cloudsql.cloud.google.com], resources: [authproxyworkloads], verbs: [get, list, watch, patch]}
  - {apiGroups: [cloudsql.cloud.google.com], resources: [authproxyworkloads/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [get, list, watch, patch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [76941ffa.cloud.google.com], verbs: [get, list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [windlass-authproxy, cloud-sql-proxy-operator-mutating-core-webhook-configuration]
    verbs: [get, list, watch, create, update, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [cloud-sql-proxy-operator-mutating-webhook-configuration, cloud-sql-proxy-operator-validating-webhook-configuration]
    verbs: [get, list, watch, delete]
{{ include "windlass.grant" (list "Role" "windlass-operator-authproxy") }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [webhook-certificate], verbs: [get, list, watch, create, update, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [authproxy], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
{{- end }}
{{- if has "autopilot" .Values.controllers }}
{{ include "windlass.grant" (list "ClusterRole" "windlass-operator-autopilot") }}
rules:
  - {apiGroups: [autopilot.k0sproject.io], resources: [plans], verbs: [get, list, watch, create, update, patch]}
  - {apiGroups: [autopilot.k0sproject.io], resources: [plans/status], verbs: [patch]}
  - {apiGroups: [autopilot.k0sproject.io], resources: [controlnodes, updateconfigs], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [k0s-autopilot-controller], verbs: [get, list, watch, create, update, patch]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [k0s-autopilot], verbs: [create, patch]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [update-server-token], verbs: [get, patch]}
  - {apiGroups: [flowcontrol.apiserver.k8s.io], resources: [flowschemas, prioritylevelconfigurations], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch]}
{{- end }}
{{- if has "openshift" .Values.controllers }}
{{ include "windlass.grant" (list "ClusterRole" "windlass-operator-openshift") }}
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
{{- end }}
