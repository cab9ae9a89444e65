# A Stack makes an SQS queue, its outputs land in a Secret, and a worker reads that Secret.
#
#   windlass sandbox up --aws
#   windlass up --sandbox examples/queue
#
# The worker's image does not exist: it is made for the sandbox, where pods run no containers.
apiVersion: blueprints.windsorcli.dev/v1alpha1
kind: Blueprint
metadata:
  name: queue
  description: An SQS queue, and a worker that reads from it

# Try --set VISIBILITY_TIMEOUT=120: the stack is updated, an output changes, and the worker rolls once.
substitutions:
  VISIBILITY_TIMEOUT: 30

# No dependsOn is needed. The worker reads what the Stack writes, so it starts after it and goes before it.
kustomize:
  - name: namespace
  - name: queue
  - name: worker
