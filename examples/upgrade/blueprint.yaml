# Upgrades the sandbox's three nodes, while a disruption budget keeps an app available.
#
#   examples/upgrade/run.sh
#
# That script starts what the Plan needs, a server of releases and an agent for each node, and then runs `up`.
apiVersion: blueprints.windsorcli.dev/v1alpha1
kind: Blueprint
metadata:
  name: upgrade
  description: An app, and an upgrade of the nodes below it

substitutions:
  VERSION: v1.34.4
  RELEASES: http://127.0.0.1:8000
  SHA256: 90e73315999f763f80ff065dced49198a77f407887ee4e0016c8fe214710d52e

kustomize:
  - name: app
  - name: plan
    dependsOn: [app]
