{{- define "guard.variable" -}}
{{- if has . (list "bundle" "host" "port" "admin-host" "admin-port") }}
{{- fail (printf "The chart sets the option %s itself." .) }}
{{- end -}}
UNLEARN_GUARD_{{ . | upper | replace "-" "_" }}
{{- end }}

{{- define "guard.environment" -}}
- {name: UNLEARN_GUARD_BUNDLE, value: {{ .Values.guard.bundle | quote }}}
- {name: UNLEARN_GUARD_ADMIN_HOST, value: "0.0.0.0"}
# PyTorch would start a thread for every core of the node.
- name: OMP_NUM_THREADS
  valueFrom:
    resourceFieldRef: {resource: requests.cpu, divisor: "1"}
{{- if .Values.vllm.enabled }}
{{- if or .Values.guard.options.upstream .Values.guard.options.engine }}
{{- fail "Set vllm.enabled=false to use guard.options.upstream or guard.options.engine." }}
{{- end }}
- {name: UNLEARN_GUARD_UPSTREAM, value: "http://{{ include "guard.name" . }}-vllm:8000/v1"}
{{- if and .Values.vllm.base.model .Values.vllm.base.adapter }}
- {name: UNLEARN_GUARD_UPSTREAM_MODEL, value: {{ .Values.vllm.servedModelName | quote }}}
{{- else if .Values.vllm.base.model }}
- {name: UNLEARN_GUARD_BASE_UPSTREAM, value: "http://{{ include "guard.name" . }}-base:8000/v1"}
{{- end }}
{{- end }}
{{- with .Values.register.existingSecret }}
- name: UNLEARN_GUARD_REGISTER
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: url}
- {name: UNLEARN_GUARD_REGISTER_KEY_FILE, value: /register/key}
{{- end }}
{{- $register := .Values.guard.options.register | default "" | toString }}
{{- if or (contains "://" $register) (and $register .Values.register.existingSecret) }}
{{- fail "Put the register's URL in a Secret, and name it in register.existingSecret alone." }}
{{- end }}
{{- range $option, $value := .Values.guard.options }}
{{- if hasSuffix "-key" $option }}
{{- fail (printf "Put %s in a Secret, and name it in guard.secretOptions." $option) }}
{{- end }}
- name: {{ include "guard.variable" $option }}
  {{- /* Helm prints a large number with an exponent, except as JSON. */}}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- range $option, $secret := .Values.guard.secretOptions }}
- name: {{ include "guard.variable" $option }}
  valueFrom:
    secretKeyRef: {{ toJson $secret }}
{{- end }}
{{- with .Values.guard.env }}
{{ toYaml . }}
{{- end }}
{{- end }}
