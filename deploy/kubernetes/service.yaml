apiVersion: v1
kind: Service
metadata:
  name: scalstream
  labels: {app.kubernetes.io/name: scalstream}
spec:
  selector: {app.kubernetes.io/name: scalstream}
  # While Kafka is down the pod is not ready, and that is when its pages and metrics are needed.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 9746, targetPort: http}
