---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podgate
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podgate-webhook
      namespace: podgate-system
      path: /mutate-pod
  failurePolicy: Ignore
  name: pod.podgate.io
  namespaceSelector:
    matchExpressions:
    - key: podgate.io/inject
      operator: Exists
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - podgate-system
  objectSelector:
    matchExpressions:
    - key: podgate.io/inject
      operator: NotIn
      values:
      - disabled
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 3
