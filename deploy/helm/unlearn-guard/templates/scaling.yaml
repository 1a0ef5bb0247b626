apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "guard.name" . }}
  labels: {{- include "guard.labels" (list . "guard") | nindent 4 }}
spec:
  maxUnavailable: 1
  # While vLLM is down no guard is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "guard.selector" (list . "guard") | nindent 6 }}
{{- if .Values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "guard.name" . }}
  labels: {{- include "guard.labels" (list . "guard") | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "guard.name" . }}}
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics: {{ toJson .Values.autoscaling.metrics }}
{{- end }}
