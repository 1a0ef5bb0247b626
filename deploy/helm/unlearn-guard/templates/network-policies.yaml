{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "guard.name" . }}
  labels: {{- include "guard.labels" (list . "guard") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "guard.selector" (list . "guard") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}]
      from: {{ toJson .Values.networkPolicy.publicFrom }}
    {{- /* To Kubernetes an empty `from` means anyone, so the rule is left out. */}}
    {{- with .Values.networkPolicy.adminFrom }}
    - ports: [{port: 9000}]
      from: {{ toJson . }}
    {{- end }}
{{- range $component := include "guard.vllms" . | splitList " " | compact }}
{{- with $ }}
---
# vLLM has routes that generate without its API key, so the network is what keeps callers behind the guard.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "guard.name" . }}-{{ $component }}
  labels: {{- include "guard.labels" (list . $component) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "guard.selector" (list . $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}]
      from:
        - podSelector:
            matchLabels: {{- include "guard.selector" (list . "guard") | nindent 14 }}
{{- end }}
{{- end }}
{{- end }}
