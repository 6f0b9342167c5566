# Fills the group of main.tf with the pods of ../../app.yaml. The Service needs no type LoadBalancer,
# which would make a second load balancer.
apiVersion: v1
kind: Service
metadata:
  name: web-nlb
  annotations:
    podgate.io/target-groups: http=shop-web-tcp
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: http}
