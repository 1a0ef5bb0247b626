{{- $labels := include "guard.labels" (list . "monitoring") | fromYaml }}
{{- if .Values.monitoring.serviceMonitor }}
---
# Prometheus scrapes each pod behind the Service, and the job takes the Service's name.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "guard.name" . }}
  labels: {{ merge dict .Values.monitoring.labels $labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "guard.selector" (list . "admin") | nindent 6 }}
  endpoints:
    - {port: admin, path: /metrics, interval: {{ .Values.monitoring.interval | quote }}}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "guard.name" . }}
  labels: {{ merge dict .Values.monitoring.labels $labels | toJson }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "guard.name" . }}-dashboard
  labels: {{ merge dict .Values.monitoring.dashboardLabels $labels | toJson }}
data:
  unlearn-guard.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
