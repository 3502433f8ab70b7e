# They share the pools. Any two must have the memory for all.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: correlator
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/component: correlator}
  template:
    metadata:
      labels: {app.kubernetes.io/component: correlator}
    spec:
      containers:
        - name: triage
          args: [correlate]
          envFrom: [secretRef: {name: correlator}]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: 2, memory: 2Gi}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: correlator}
---
# One sends, and the other stands by.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notifier
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: notifier}
  template:
    metadata:
      labels: {app.kubernetes.io/component: notifier}
    spec:
      containers:
        - name: triage
          args: [notify]
          envFrom: [secretRef: {name: notifier}]
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: 1, memory: 512Mi}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: notifier}
---
# A second one would poll every pool twice.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: collector
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: collector}
  template:
    metadata:
      labels: {app.kubernetes.io/component: collector}
    spec:
      containers:
        - name: triage
          args: [collect]
          envFrom: [secretRef: {name: collector}]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: 2, memory: 2Gi}
          volumeMounts:
            - {name: pool-tokens, mountPath: /run/pool-tokens, readOnly: true}
      volumes:
        - {name: pool-tokens, secret: {secretName: pool-tokens, defaultMode: 0440, optional: true}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: archiver
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: archiver}
  template:
    metadata:
      labels: {app.kubernetes.io/component: archiver}
    spec:
      containers:
        - name: triage
          args: [archive]
          envFrom: [secretRef: {name: archiver}]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: 1, memory: 1Gi}
          env:
            - {name: CONDOR_TRIAGE_ARCHIVE_MAX_SIZE, value: 90GiB}
          volumeMounts:
            - {name: archive, mountPath: /var/lib/condor-triage}
      volumes:
        - {name: archive, persistentVolumeClaim: {claimName: archive}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: archive
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: console
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: console}
  template:
    metadata:
      labels: {app.kubernetes.io/component: console}
    spec:
      containers:
        - name: triage
          args: [serve]
          envFrom: [secretRef: {name: console}]
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {cpu: 1, memory: 1Gi}
          env:
            - {name: CONDOR_TRIAGE_CONSOLE_LISTEN, value: "0.0.0.0:8618"}
            # Named, so that replicas cannot start without one token between them.
            - name: CONDOR_TRIAGE_CONSOLE_TOKEN
              valueFrom: {secretKeyRef: {name: console, key: CONDOR_TRIAGE_CONSOLE_TOKEN}}
          ports:
            - {name: http, containerPort: 8618}
---
# For hosts that run Fluent Bit or Fluentd instead of the shipper.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: receiver
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: receiver}
  template:
    metadata:
      labels: {app.kubernetes.io/component: receiver}
    spec:
      containers:
        - name: triage
          args: [receive]
          envFrom: [secretRef: {name: receiver}]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: 1, memory: 1Gi}
          env:
            - {name: CONDOR_TRIAGE_RECEIVER_LISTEN, value: "0.0.0.0:24224"}
            - {name: CONDOR_TRIAGE_RECEIVER_CERT_FILE, value: /run/receiver-tls/tls.crt}
            - {name: CONDOR_TRIAGE_RECEIVER_KEY_FILE, value: /run/receiver-tls/tls.key}
          ports:
            - {name: forward, containerPort: 24224}
          volumeMounts:
            - {name: tls, mountPath: /run/receiver-tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: receiver-tls, defaultMode: 0440}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: correlator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: correlator}
