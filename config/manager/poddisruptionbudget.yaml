apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podgate
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: podgate
      app.kubernetes.io/component: controller
