apiVersion: v1
kind: Service
metadata:
  name: podgate-webhook
  namespace: podgate-system
spec:
  selector:
    app.kubernetes.io/name: podgate
    app.kubernetes.io/component: controller
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
