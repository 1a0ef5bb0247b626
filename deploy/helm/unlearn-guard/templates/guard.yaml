{{- $guard := list . "guard" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "guard.name" . }}
  labels: {{- include "guard.labels" $guard | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.guard.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "guard.selector" $guard | nindent 6 }}
  template:
    metadata:
      labels: {{- include "guard.labels" $guard | nindent 8 }}
      annotations: {{ toJson .Values.guard.podAnnotations }}
    spec:
      # A Service named unlearn-guard would set UNLEARN_GUARD_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45 # 5 s in preStop, and up to 30 s of draining
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.guard.nodeSelector }}
      tolerations: {{ toJson .Values.guard.tolerations }}
      affinity: {{ toJson .Values.guard.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "guard.selector" $guard | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: guard
          image: "{{ required "Set image.repository to where you pushed the image." .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          env: {{- include "guard.environment" . | nindent 12 }}
          ports:
            - {name: public, containerPort: 8000}
            - {name: admin, containerPort: 9000}
          # Nothing answers until the models are loaded. With recall, that includes vLLM's.
          startupProbe:
            httpGet: {path: /health, port: public}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: {{ div (add .Values.guard.startupSeconds (ternary .Values.vllm.startupSeconds 0 .Values.vllm.enabled)) 5 }}
          livenessProbe:
            httpGet: {path: /health, port: public}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: public}
            timeoutSeconds: 8 # the guard gives its upstream 5 s
          lifecycle:
            # Requests still arrive for a moment after the pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson .Values.guard.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /home/guard}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.data.existingClaim }}
            - {name: data, mountPath: /data, readOnly: {{ .Values.data.readOnly }}}
            {{- end }}
            {{- if .Values.register.existingSecret }}
            - {name: register-key, mountPath: /register, readOnly: true}
            {{- end }}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- with .Values.register.existingSecret }}
        - name: register-key
          secret: {secretName: {{ quote . }}, items: [{key: key, path: key}]}
        {{- end }}
        {{- with .Values.data.existingClaim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: {{ $.Values.data.readOnly }}}
        {{- end }}
