# Each component is a folder under kustomize/. It starts once its dependencies are ready,
# and on the way down it is gone before they are touched.
apiVersion: blueprints.windsorcli.dev/v1alpha1
kind: Blueprint
metadata:
  name: "STARTER"

# Try --set GREETING=Ahoy: the ConfigMap changes, and the pods roll once.
substitutions:
  GREETING: Hello

kustomize:
  - name: namespace
  - name: web
    dependsOn: [namespace]
