apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: scalstream
spec:
  template:
    spec:
      # The daemon's 30 s, and as long again for Litestream to send its last commit.
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: restore-state
          image: scalstream-replica
          command: [restore-state]
          envFrom:
            - secretRef: {name: scalstream-replica}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/scalstream, readOnly: true}
            - {name: state, mountPath: /var/lib/scalstream}
            - {name: tmp, mountPath: /tmp}
        - name: litestream
          image: scalstream-replica
          # A sidecar, from Kubernetes 1.29 on: it starts before the daemon, and stops after it.
          restartPolicy: Always
          envFrom:
            - secretRef: {name: scalstream-replica}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/scalstream}
            - {name: tmp, mountPath: /tmp}
