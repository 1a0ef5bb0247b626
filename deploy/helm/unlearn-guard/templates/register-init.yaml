{{- if and .Values.register.existingSecret .Values.register.init }}
# A guard never makes a register in the place of one that may have been lost, so the install does, once.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "guard.name" . }}-init
  labels: {{- include "guard.labels" (list . "register-init") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "guard.labels" (list . "register-init") | nindent 8 }}
    spec:
      restartPolicy: Never
      enableServiceLinks: false
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.guard.nodeSelector }}
      tolerations: {{ toJson .Values.guard.tolerations }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: init
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [requests, init]
          env:
            - name: UNLEARN_GUARD_REGISTER
              valueFrom:
                secretKeyRef: {name: {{ quote .Values.register.existingSecret }}, key: url}
            - {name: UNLEARN_GUARD_REGISTER_KEY_FILE, value: /register/key}
            {{- with .Values.guard.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: register-key, mountPath: /register, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: register-key
          secret: {secretName: {{ quote .Values.register.existingSecret }}, items: [{key: key, path: key}]}
{{- end }}
