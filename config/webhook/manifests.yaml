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
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podgate-webhook
      namespace: podgate-system
      path: /drain-pod
  failurePolicy: Ignore
  matchConditions:
  - expression: '!has(oldObject.metadata.deletionTimestamp) && !(has(request.dryRun)
      && request.dryRun)'
    name: stays
  - expression: '!(request.userInfo.username in [''replicaset-controller'', ''replication-controller'',
      ''statefulset-controller'', ''daemon-set-controller''].map(c, ''system:serviceaccount:kube-system:''
      + c))'
    name: by-another
  name: pods.delete.drain.podgate.io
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
    - key: podgate.io/draining
      operator: NotIn
      values:
      - done
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - DELETE
    resources:
    - pods
  sideEffects: NoneOnDryRun
  timeoutSeconds: 30
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podgate-webhook
      namespace: podgate-system
      path: /drain-pod
  failurePolicy: Ignore
  name: pods.evict.drain.podgate.io
  namespaceSelector:
    matchExpressions:
    - key: podgate.io/inject
      operator: Exists
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - podgate-system
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods/eviction
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podgate-webhook
      namespace: podgate-system
      path: /drain-pod
  failurePolicy: Ignore
  name: pods.reevict.drain.podgate.io
  namespaceSelector:
    matchExpressions:
    - key: podgate.io/inject
      operator: Exists
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - podgate-system
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods/eviction
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podgate-webhook
      namespace: podgate-system
      path: /drain-pod
  failurePolicy: Ignore
  matchConditions:
  - expression: '!has(oldObject.metadata.deletionTimestamp) && !(has(request.dryRun)
      && request.dryRun)'
    name: stays
  - expression: request.userInfo.username in ['replicaset-controller', 'replication-controller',
      'statefulset-controller', 'daemon-set-controller'].map(c, 'system:serviceaccount:kube-system:'
      + c)
    name: by-workload-controller
  name: pods.scale.drain.podgate.io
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
    - key: podgate.io/draining
      operator: NotIn
      values:
      - done
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - DELETE
    resources:
    - pods
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podgate-webhook
      namespace: podgate-system
      path: /mutate-pod
  failurePolicy: Fail
  matchConditions:
  - expression: '!has(oldObject.metadata.deletionTimestamp) && !(has(request.dryRun)
      && request.dryRun)'
    name: stays
  - expression: request.userInfo.username in ['replicaset-controller', 'replication-controller',
      'statefulset-controller', 'daemon-set-controller'].map(c, 'system:serviceaccount:kube-system:'
      + c)
    name: by-workload-controller
  - expression: has(oldObject.status.conditions) && oldObject.status.conditions.exists(c,
      c.type == 'podgate.io/target-health' && has(c.reason) && c.reason == 'TargetHealthy')
      && oldObject.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    name: gate-opened-on-health
  - expression: '!(has(oldObject.metadata.annotations) && oldObject.metadata.annotations.exists(k,
      k == ''podgate.io/drain'' && oldObject.metadata.annotations[k] == ''false''
      || k == ''podgate.io/hold'' && oldObject.metadata.annotations[k] in [''0'',
      ''0s'']))'
    name: not-opted-out
  name: rollout.pause.podgate.io
  namespaceSelector:
    matchExpressions:
    - key: podgate.io/inject
      operator: Exists
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - podgate-system
    - key: podgate.io/inject
      operator: NotIn
      values:
      - disabled
    - key: podgate.io/drain
      operator: NotIn
      values:
      - "false"
  objectSelector:
    matchExpressions:
    - key: podgate.io/inject
      operator: NotIn
      values:
      - disabled
    - key: podgate.io/draining
      operator: NotIn
      values:
      - done
    - key: podgate.io/drain
      operator: NotIn
      values:
      - "false"
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - DELETE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 3
