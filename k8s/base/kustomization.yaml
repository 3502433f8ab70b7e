# The central services. A site adds the namespace, the ConfigMap `settings` and one Secret for each service.
resources:
  - workloads.yaml
  - services.yaml
  - network-policies.yaml
patches:
  - path: every-pod.yaml
    target: {kind: Deployment}
labels:
  - pairs: {app.kubernetes.io/name: condor-triage}
    includeTemplates: true
