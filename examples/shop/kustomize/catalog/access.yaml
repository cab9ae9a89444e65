apiVersion: v1
kind: ServiceAccount
metadata:
  name: catalog
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: read-promotions
  namespace: shop
rules:
  - apiGroups: [shop.example]
    resources: [promotions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: catalog-reads-promotions
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-promotions}
subjects:
  - {kind: ServiceAccount, name: catalog, namespace: shop}
