apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: podgate
spec:
  controller: podgate.io/ingress
