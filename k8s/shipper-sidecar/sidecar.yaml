apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: any
spec:
  template:
    spec:
      shareProcessNamespace: true
      initContainers:
        # As a restarting init container it stops after the daemons, and so ships their last lines.
        # It has no startup or readiness probe: HTCondor must not wait for the monitor, or for Kafka.
        - name: condor-triage
          restartPolicy: Always
          image: condor-triage
          args: [ship, --logs, /var/log/condor]
          envFrom: [secretRef: {name: shipper}]
          ports:
            - {name: triage-metrics, containerPort: 8619}
          livenessProbe: {httpGet: {path: /healthz, port: 8619}, initialDelaySeconds: 60, timeoutSeconds: 5}
          resources:
            requests: {cpu: 50m, memory: 96Mi}
            limits: {cpu: 1, memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            capabilities: {drop: [ALL]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: condor-log, mountPath: /var/log/condor, readOnly: true}
            - {name: condor-triage, mountPath: /var/lib/condor-triage}
      volumes:
        - {name: condor-triage, emptyDir: {}}
