apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: scalstream
  labels: {app.kubernetes.io/name: scalstream}
spec:
  # Never more: each replica would read the whole stream and send its own alerts.
  replicas: 1
  serviceName: scalstream
  # So that a pod which is not ready can still be replaced by an update.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: scalstream}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scalstream}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scalstream
          image: scalstream
          ports:
            - {name: http, containerPort: 9746}
          # The port opens once the state file is checked and loaded.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/scalstream, readOnly: true}
            - {name: secrets, mountPath: /etc/scalstream-secrets, readOnly: true}
            - {name: state, mountPath: /var/lib/scalstream}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: scalstream}}
        - {name: secrets, secret: {secretName: scalstream}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    # A block device: SQLite's locks are not safe on NFS.
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
