# Only so that Prometheus can find each screener.
apiVersion: v1
kind: Service
metadata:
  name: scalstream-screeners
  labels: {app.kubernetes.io/name: scalstream-screeners}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: scalstream-screeners}
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 9746, targetPort: http}
