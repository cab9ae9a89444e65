{{- define "windlass.labels" -}}
{app.kubernetes.io/name: windlass, app.kubernetes.io/component: operator}
{{- end }}

{{/* A binding, and the head of its role, whose rules must follow. Takes a kind and a name. */}}
{{- define "windlass.grant" -}}
{{- $kind := index . 0 }}
{{- $name := index . 1 }}
{{- range list (print $kind "Binding") $kind }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: windlass-system
  {{- end }}
  labels: {{ include "windlass.labels" . }}
{{- if ne . $kind }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects: [{kind: ServiceAccount, namespace: windlass-system, name: windlass-operator}]
{{- end }}
{{- end }}
{{- end }}
