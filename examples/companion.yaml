# An Ingress of AWS Load Balancer Controller, as it is. podgate
# follows the TargetGroupBinding that the controller makes for it.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  annotations:
    alb.ingress.kubernetes.io/target-type: ip
spec:
  ingressClassName: alb
  defaultBackend:
    service:
      name: web
      port: {number: 80}
