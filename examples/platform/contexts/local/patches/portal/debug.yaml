apiVersion: v1
kind: ConfigMap
metadata:
  name: portal
  namespace: portal
data:
  LOG_LEVEL: debug
