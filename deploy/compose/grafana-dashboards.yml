apiVersion: 1
providers:
  - name: scalstream
    type: file
    options: {path: /etc/grafana/dashboards}
