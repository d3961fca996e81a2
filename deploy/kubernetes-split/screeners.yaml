apiVersion: apps/v1
kind: Deployment
metadata:
  name: scalstream-screeners
  labels: {app.kubernetes.io/name: scalstream-screeners}
spec:
  # Any beyond the number of the documents' partitions are spares.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: scalstream-screeners}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scalstream-screeners}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: screener
          image: scalstream
          args: [screen]
          env:
            - {name: SCALSTREAM_SECRET__FILE, value: /etc/scalstream-sampling/secret}
            # Where an encoder is downloaded to.
            - {name: HF_HOME, value: /tmp/models}
            # It serves only metrics, so it needs no other token.
            - name: SCALSTREAM_HTTP__TOKENS
              value: '[{role = "viewer", token = {file = "/etc/scalstream-secrets/viewer-token"}}]'
          ports:
            - {name: http, containerPort: 9746}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 24
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/scalstream, readOnly: true}
            - {name: secrets, mountPath: /etc/scalstream-secrets, readOnly: true}
            - {name: sampling, mountPath: /etc/scalstream-sampling, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: scalstream}}
        - name: secrets
          secret: {secretName: scalstream, items: [{key: viewer-token, path: viewer-token}]}
        - name: sampling
          secret: {secretName: scalstream-sampling, items: [{key: secret, path: secret}]}
        - {name: tmp, emptyDir: {}}
