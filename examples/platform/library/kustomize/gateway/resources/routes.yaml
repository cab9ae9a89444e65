apiVersion: v1
kind: ConfigMap
metadata:
  name: routes
  namespace: gateway
data:
  portal: ${HOST}
