# Fills a target group that you made. The group is of type ip, and has the tag
# podgate.io/allow/<cluster-name> with this namespace as its value.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  annotations:
    podgate.io/target-groups: web:80=shop-web
spec:
  ingressClassName: podgate
  # Your listener rule decides which requests reach the group, so no host or path is needed.
  defaultBackend:
    service:
      name: web
      port: {number: 80}
