{{/* It always holds "unlearn-guard": the Down alert finds its scrape job by that. */}}
{{- define "guard.name" -}}
{{- if contains "unlearn-guard" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name | trunc 39 | trimSuffix "-" }}-unlearn-guard
{{- end -}}
{{- end }}

{{/* Both take (list $ COMPONENT). */}}
{{- define "guard.selector" -}}
app.kubernetes.io/name: unlearn-guard
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "guard.labels" -}}
{{ include "guard.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* The components that run vLLM, with a space between them. */}}
{{- define "guard.vllms" -}}
{{- if .Values.vllm.enabled -}}
vllm{{ if and .Values.vllm.base.model (not .Values.vllm.base.adapter) }} base{{ end }}
{{- end -}}
{{- end }}
