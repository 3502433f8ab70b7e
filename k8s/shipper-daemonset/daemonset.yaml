apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: shipper
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: shipper}
  template:
    metadata:
      labels: {app.kubernetes.io/name: condor-triage, app.kubernetes.io/component: shipper}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8619"}
    spec:
      nodeSelector: {condor-triage/ship: "true"}
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      containers:
        - name: triage
          image: condor-triage
          args: [ship, --logs, /var/log/condor]
          env:
            - {name: CONDOR_TRIAGE_CONFIG, value: /etc/condor-triage/settings.toml}
            # It must be the name that HTCondor has as FULL_HOSTNAME.
            - name: CONDOR_TRIAGE_HOST
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          envFrom: [secretRef: {name: shipper}]
          ports:
            - {name: metrics, containerPort: 8619}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 20, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 10, timeoutSeconds: 5}
          resources:
            requests: {cpu: 50m, memory: 96Mi}
            limits: {cpu: 1, memory: 512Mi}
          securityContext:
            # Kubernetes gives added capabilities to root alone.
            runAsUser: 0
            capabilities: {drop: [ALL], add: [SYS_PTRACE, DAC_READ_SEARCH]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The default profiles keep a container from reading the host's processes.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: settings, mountPath: /etc/condor-triage, readOnly: true}
            - {name: logs, mountPath: /var/log/condor, readOnly: true}
            - {name: state, mountPath: /var/lib/condor-triage}
            - {name: users, mountPath: /etc/passwd, readOnly: true}
      volumes:
        - {name: settings, configMap: {name: shipper-settings}}
        - {name: logs, hostPath: {path: /var/log/condor, type: Directory}}
        - {name: state, hostPath: {path: /var/lib/condor-triage, type: DirectoryOrCreate}}
        - {name: users, hostPath: {path: /etc/passwd, type: File}}
