apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: windlass-operator
  namespace: windlass-system
  labels: {{ include "windlass.labels" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "windlass.labels" . }}
