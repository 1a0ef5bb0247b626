apiVersion: v1
kind: Service
metadata:
  name: {{ include "guard.name" . }}
  labels: {{- include "guard.labels" (list . "guard") | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "guard.selector" (list . "guard") | nindent 4 }}
  ports:
    - {name: public, port: {{ .Values.service.port }}, targetPort: public}
---
# A Service of its own, so that exposing the public port never exposes this one.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "guard.name" . }}-admin
  labels: {{- include "guard.labels" (list . "admin") | nindent 4 }}
spec:
  type: ClusterIP
  selector: {{- include "guard.selector" (list . "guard") | nindent 4 }}
  ports:
    - {name: admin, port: 9000, targetPort: admin}
{{- range $component := include "guard.vllms" . | splitList " " | compact }}
{{- with $ }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "guard.name" . }}-{{ $component }}
  labels: {{- include "guard.labels" (list . $component) | nindent 4 }}
spec:
  type: ClusterIP
  selector: {{- include "guard.selector" (list . $component) | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
{{- end }}
{{- end }}
