apiVersion: v1
kind: ServiceAccount
metadata:
  name: podgate
  namespace: podgate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podgate}
subjects:
  - {kind: ServiceAccount, name: podgate, namespace: podgate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podgate
  namespace: podgate-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podgate}
subjects:
  - {kind: ServiceAccount, name: podgate, namespace: podgate-system}
