namespace: condor-triage
resources:
  - namespace.yaml
  - ../base
  - ingress.yaml
# A change to these files restarts the pods. For kafka.ca_file, add the PEM file here.
configMapGenerator:
  - name: settings
    files: [settings.toml]
# Make it 1, and create its two Secrets, if some hosts run Fluent Bit or Fluentd.
replicas:
  - {name: receiver, count: 0}
