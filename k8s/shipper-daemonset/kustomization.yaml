# For nodes on which HTCondor runs outside Kubernetes. Label them condor-triage/ship=true.
namespace: condor-triage-hosts
resources:
  - namespace.yaml
  - daemonset.yaml
configMapGenerator:
  - name: shipper-settings
    files: [settings.toml]
