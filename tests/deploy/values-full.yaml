# Sets what the defaults leave empty, so that those parts of the templates are validated too.
image: {tag: "1.0"}
imagePullSecrets: [{name: registry}]
data: {readOnly: false}
register: {existingSecret: guard-register}
guard:
  options: {shadow: true, max-body-bytes: 16777216}
  secretOptions:
    api-key: {name: guard-keys, key: api}
    admin-key: {name: guard-keys, key: admin}
  env: [{name: HF_HUB_OFFLINE, value: "1"}]
  podAnnotations: {team: privacy}
  nodeSelector: {pool: general}
service:
  type: LoadBalancer
  port: 80
  annotations: {team: privacy}
vllm:
  model: models/2
  base: {model: models/1}
  args: [--max-model-len, 8192]
  env: [{name: HF_HUB_OFFLINE, value: "1"}]
  tolerations: [{key: nvidia.com/gpu, operator: Exists}]
networkPolicy:
  publicFrom: [{podSelector: {matchLabels: {app: chat}}}]
monitoring:
  labels: {release: kube-prometheus-stack}
