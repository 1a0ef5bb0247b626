image:
  # No image is published. Build the Dockerfile and push it to your own registry.
  repository: ""
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One volume holds the bundle and the model. Pods on several nodes must be able to mount it.
data:
  existingClaim: unlearn-guard-data # mounted at /data; empty is none
  readOnly: true # false lets the admin port write a threshold, which every replica then follows

# The register of erasure requests, in a PostgreSQL database that you provide.
register:
  # A Secret with `url` (postgresql://USER:PASSWORD@HOST/DATABASE) and `key` (from `openssl rand -hex 32`).
  # Without one, the register is a file beside the bundle, which only pods on one node may write.
  existingSecret: ""
  # `helm install` makes the register in that database, unless it is there. Upgrades never do.
  init: true

guard:
  bundle: /data/guard.bundle
  replicas: 2 # without autoscaling
  # Options of `unlearn-guard serve`, such as {shadow: true, max-in-flight: 256}.
  options: {}
  # Options that are read from Secrets, such as {api-key: {name: guard-keys, key: api}}.
  secretOptions: {}
  env: []
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 8Gi}
  startupSeconds: 600
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

service:
  type: ClusterIP # of the public port. The admin port's Service is always ClusterIP
  port: 8000
  annotations: {}

autoscaling:
  enabled: true
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        # One event loop can be saturated at one core, however many are requested.
        target: {type: AverageValue, averageValue: 600m}

vllm:
  # If false, the guard generates by itself, or goes to `guard.options.upstream`.
  enabled: true
  image: vllm/vllm-openai:v0.32.0
  model: unlearned # a folder on the volume, as `unlearn-guard export` writes it
  servedModelName: unlearned
  # For a bundle fitted with --recall. Without `model`, each guard replica loads the whole base model itself.
  base:
    model: "" # the base model's folder on the volume. Only the guard can ask it
    adapter: false # true: vllm.model is a LoRA adapter on it, and one vLLM holds both. false: a second vLLM holds it
    maxLoraRank: 64
    replicas: 1 # of the second vLLM, which takes all its other settings from the first
  args: []
  env: []
  replicas: 1
  resources:
    limits: {nvidia.com/gpu: 1}
  sharedMemory: 4Gi
  startupSeconds: 1800
  nodeSelector: {}
  tolerations: []
  affinity: {}

networkPolicy:
  enabled: true
  publicFrom: [] # peers that may reach the OpenAI routes; empty is anyone
  adminFrom: # peers that may reach the admin port, such as Prometheus and LiteLLM; empty is no one
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: true
  rules: true
  labels: {} # what the operator selects them by, such as {release: kube-prometheus-stack}
  interval: 15s
  dashboard: true # a ConfigMap for Grafana's sidecar
  dashboardLabels: {grafana_dashboard: "1"}
