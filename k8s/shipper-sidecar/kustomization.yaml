# Adds the shipper to each of your HTCondor workloads that is labelled condor-triage/ship=true.
# Its pod needs a volume `condor-log` that holds LOG, and its namespace a Secret `shipper` with the settings.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target: {labelSelector: condor-triage/ship=true}
