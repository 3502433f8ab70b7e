# Nothing comes in or goes out but what is listed in this file. For all: metrics, DNS and Kafka.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: every-pod
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: condor-triage}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {condor-triage/scrapes: "true"}
      ports: [port: 8619]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 9092, endPort: 9094}]
---
# HTCondor's shared port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: collector
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: collector}
  policyTypes: [Egress]
  egress:
    - ports: [port: 9618]
---
# Slack and webhooks, mail, Alertmanager and Fluentd.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: notifier
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: notifier}
  policyTypes: [Egress]
  egress:
    - ports: [port: 443, port: 25, port: 465, port: 587, port: 9093, port: 24224]
---
# S3, if archive.url names a bucket.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: archiver
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: archiver}
  policyTypes: [Egress]
  egress:
    - ports: [port: 443]
---
# From the namespace of your ingress controller.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: console
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: console}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {condor-triage/proxies: "true"}
      ports: [port: 8618]
---
# From anywhere: agents prove themselves with the shared key, over TLS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: receiver
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: receiver}
  policyTypes: [Ingress]
  ingress:
    - ports: [port: 24224]
