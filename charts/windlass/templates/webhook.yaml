{{- if has "authproxy" .Values.controllers }}
{{- range list "windlass-webhook" "windlass-webhook-probe" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ . }}
  namespace: windlass-system
  labels: {{ include "windlass.labels" . }}
spec:
  selector: {{ include "windlass.labels" . }}
  ports: [{name: webhook, port: 443, targetPort: webhook}]
  {{- if hasSuffix "-probe" . }}
  publishNotReadyAddresses: true
  {{- end }}
{{- end }}
{{- end }}
