{{- if ne .Release.Namespace "windlass-system" }}
{{- fail "the operator's namespace is fixed; pass --namespace windlass-system --create-namespace" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass-operator
  namespace: windlass-system
  labels: {{ include "windlass.labels" . }}
spec:
  replicas: 1
  selector:
    matchLabels: {{ include "windlass.labels" . }}
  template:
    metadata:
      labels: {{ include "windlass.labels" . }}
    spec:
      serviceAccountName: windlass-operator
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ .Values.image | default (print "localhost/windlass:" .Chart.AppVersion) | quote }}
          args: [operator, "--controllers={{ join "," .Values.controllers }}"]
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
