apiVersion: 1
providers:
  - name: unlearn-guard
    type: file
    options:
      path: /etc/grafana/dashboards
