apiVersion: v1
kind: Service
metadata:
  name: console
spec:
  selector: {app.kubernetes.io/component: console}
  ports:
    - {name: http, port: 8618, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: receiver
spec:
  selector: {app.kubernetes.io/component: receiver}
  ports:
    - {name: forward, port: 24224, targetPort: forward}
