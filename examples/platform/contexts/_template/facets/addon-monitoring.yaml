apiVersion: blueprints.windsorcli.dev/v1alpha1
kind: Facet
metadata:
  name: monitoring

# Try --set monitoring.enabled=true
when: monitoring.enabled == true

kustomize:
  - name: monitoring
    source: library
    dependsOn: [portal]
