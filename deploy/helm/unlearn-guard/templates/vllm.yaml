{{- range $component := include "guard.vllms" . | splitList " " | compact }}
{{- with $ }}
{{- $vllm := list . $component }}
{{- $base := .Values.vllm.base }}
{{- $isBase := eq $component "base" }}
{{- $isAdapter := and $base.model $base.adapter }}
{{- $folders := ternary (list $base.model) (list .Values.vllm.model) $isBase }}
{{- if $isAdapter }}{{ $folders = prepend $folders $base.model }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "guard.name" . }}-{{ $component }}
  labels: {{- include "guard.labels" $vllm | nindent 4 }}
spec:
  replicas: {{ ternary $base.replicas .Values.vllm.replicas $isBase }}
  # Old and new weights must never stand behind one Service, and this needs no spare GPU.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "guard.selector" $vllm | nindent 6 }}
  template:
    metadata:
      # Without the chart's version, so that a new guard does not restart the model.
      labels: {{- include "guard.selector" $vllm | nindent 8 }}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.vllm.nodeSelector }}
      tolerations: {{ toJson .Values.vllm.tolerations }}
      affinity: {{ toJson .Values.vllm.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 2000 # the image's `vllm` user
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: vllm
          image: {{ .Values.vllm.image | quote }}
          command: [vllm, serve]
          args:
            - {{ printf "/data/%s" (first $folders) | quote }}
            {{- if or $isBase $isAdapter }}
            - {{ printf "--served-model-name=%s-base" .Values.vllm.servedModelName | quote }}
            {{- else }}
            - {{ printf "--served-model-name=%s" .Values.vllm.servedModelName | quote }}
            {{- end }}
            {{- if $isAdapter }}
            - --enable-lora
            - --max-loras=2
            - --max-lora-rank={{ $base.maxLoraRank }}
            - {{ printf "--lora-modules=%s=/data/%s" .Values.vllm.servedModelName .Values.vllm.model | quote }}
            {{- end }}
            - --port=8000
            {{- range .Values.vllm.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: HOME, value: /home/vllm}
            - {name: VLLM_NO_USAGE_STATS, value: "1"}
            {{- with .Values.vllm.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: {{ div .Values.vllm.startupSeconds 10 }}
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          resources: {{ toJson .Values.vllm.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The model without the bundle, at the path where the guard sees it and can check its weights.
            {{- range $folders }}
            - {name: data, mountPath: {{ printf "/data/%s" . | quote }}, subPath: {{ quote . }}, readOnly: true}
            {{- end }}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ required "vLLM needs data.existingClaim, a volume with the model." .Values.data.existingClaim | quote }}
            readOnly: {{ .Values.data.readOnly }}
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: {{ .Values.vllm.sharedMemory | quote }}}
{{- end }}
{{- end }}
