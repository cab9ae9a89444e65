{{- if ne .Release.Namespace "windlass-system" }}
{{- fail "the operator's namespace is fixed; pass --namespace windlass-system --create-namespace" }}
{{- end }}
{{- $webhook := has "authproxy" .Values.controllers }}
{{- $certificate := and $webhook .Values.webhookCertSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass-operator
  namespace: windlass-system
  labels: {{ include "windlass.labels" . }}
spec:
  replicas: {{ has "--leader-elect=false" .Values.operatorFlags | ternary 1 2 }}
  selector:
    matchLabels: {{ include "windlass.labels" . }}
  template:
    metadata:
      labels: {{ include "windlass.labels" . }}
      {{- with .Values.serviceAccountAnnotations }}
      {{- $all := "" }}
      {{- range $key, $value := . }}{{ $all = print $all $key "=" $value ";" }}{{ end }}
      annotations: {windlass.dev/service-account: {{ sha256sum $all | quote }}}
      {{- end }}
    spec:
      serviceAccountName: windlass-operator
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{ include "windlass.labels" . }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- with $certificate }}
      volumes: [{name: certificate, secret: {secretName: {{ toJson . }}}}]
      {{- end }}
      containers:
        - name: operator
          image: {{ .Values.image | default (print "localhost/windlass:" .Chart.AppVersion) | quote }}
          args:
            - operator
            - "--controllers={{ join "," .Values.controllers }}"
            {{- range .Values.operatorFlags }}
            - {{ toJson . }}
            {{- end }}
            {{- if $certificate }}
            - --webhook-cert-dir=/certificate
          volumeMounts: [{name: certificate, mountPath: /certificate, readOnly: true}]
            {{- end }}
          env:
            {{- if not (hasKey .Values.operatorEnv "POD_NAMESPACE") }}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            {{- end }}
            {{- range $name, $value := .Values.operatorEnv }}
            - {name: {{ toJson $name }}, value: {{ toJson $value }}}
            {{- end }}
          {{- with .Values.operatorEnvFrom }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ toJson . }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          {{- if $webhook }}
            - {name: webhook, containerPort: 9443}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- end }}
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
