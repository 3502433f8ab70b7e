# Copy example-site and shipper-daemonset, and put your own names into their settings. See docs/deployment.md.
resources:
  - example-site
  - shipper-daemonset
images:
  - name: condor-triage
    newName: registry.example.org/condor-triage
    newTag: 0.3.0
