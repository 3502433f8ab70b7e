# The probe looks into the host's processes, which only the privileged level allows. Put nothing else here.
apiVersion: v1
kind: Namespace
metadata:
  name: condor-triage-hosts
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shipper
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {condor-triage/scrapes: "true"}
      ports: [port: 8619]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 9092, endPort: 9094}]
