apiVersion: v1
kind: Namespace
metadata:
  name: podgate-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
