apiVersion: apps/v1
kind: Deployment
metadata:
  name: locktide
  labels: &labels
    app.kubernetes.io/name: locktide
spec:
  # They elect a leader for each job through PD's etcd.
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9479"
    spec:
      automountServiceAccountToken: false
      # These would add LOCKTIDE_* variables that are not settings.
      enableServiceLinks: false
      # On SIGTERM the daemon gives up its leases, which takes a few seconds at most.
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        # Makes the private key readable to the daemon.
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: locktide
          image: locktide
          args: [run]
          env:
            # As a variable, it also serves commands that `kubectl exec` starts.
            - name: LOCKTIDE_CONFIG
              value: /etc/locktide/locktide.toml
            # Otherwise there is a thread for each of the node's cores.
            - name: TOKIO_WORKER_THREADS
              value: "2"
          ports:
            - name: status
              containerPort: 9479
          livenessProbe:
            httpGet: { path: /healthz, port: status }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: status }
            # The daemon waits 3 s for PD, and then says what is wrong.
            timeoutSeconds: 5
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: settings, mountPath: /etc/locktide, readOnly: true }
            # With a subPath, a renewed certificate would not reach the pod.
            - { name: tls, mountPath: /var/lib/cluster-client-tls, readOnly: true }
      volumes:
        - name: settings
          configMap:
            name: locktide
        - name: tls
          secret:
            # TiDB Operator's name for it: the cluster's name, then -cluster-client-secret.
            secretName: basic-cluster-client-secret
            defaultMode: 0440
