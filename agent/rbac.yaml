# What `windlass agent` needs. The NodeRestriction admission plugin confines a kubelet's writes to its own node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-agent
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # To tell whether k0s's own Autopilot is on.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: ["system:nodes:autopilot"]
    verbs: [list, watch]
  # To tell whether the leader drains.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [k0s-autopilot-controller]
    verbs: [list, watch]
  # The rest is for draining, where the leader does not.
  - apiGroups: [autopilot.k0sproject.io]
    resources: [plans]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: windlass-agent}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "windlass:agents"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windlass-agent
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass-agent
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: windlass-agent}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "windlass:agents"}
---
# Not for kubelets: whoever can write a ControlNode can run a program on that controller.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-controller-agent
rules:
  - apiGroups: [autopilot.k0sproject.io]
    resources: [controlnodes]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [autopilot.k0sproject.io]
    resources: [controlnodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass-controller-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: windlass-controller-agent}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "windlass:controller-agents"}
