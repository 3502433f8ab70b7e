apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: console
spec:
  tls:
    - {hosts: [triage.example.org], secretName: console-tls}
  rules:
    - host: triage.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: console, port: {name: http}}}
