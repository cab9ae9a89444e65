# An app that reaches its Cloud SQL database through a proxy, which the operator adds to its pods.
#
#   windlass up --sandbox examples/cloudsql
#
# The app's image and the database do not exist: this is made for the sandbox, where pods run no containers.
apiVersion: blueprints.windsorcli.dev/v1alpha1
kind: Blueprint
metadata:
  name: cloudsql
  description: An app with a Cloud SQL proxy beside it

# Try --set INSTANCE=replica, --set LOG_LEVEL=debug, or both: the pods are replaced once.
substitutions:
  INSTANCE: orders
  LOG_LEVEL: info

kustomize:
  - name: namespace
  - name: orders
