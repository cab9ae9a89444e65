# In the Deployment's component, so it is applied before the first pod and deleted after the last.
apiVersion: cloudsql.cloud.google.com/v1
kind: AuthProxyWorkload
metadata:
  name: database
  namespace: cloudsql
spec:
  workloadSelector: {kind: Deployment, name: orders}
  instances:
    - connectionString: example-project:europe-west1:${INSTANCE}
      autoIAMAuthN: true
      hostEnvName: DB_HOST
      portEnvName: DB_PORT
  authProxyContainer:
    # The default is one CPU and 2Gi for each pod.
    resources:
      requests: {cpu: 100m, memory: 128Mi}
