# The demo model on a CPU. It needs no volume, GPU or Prometheus Operator, and downloads its base model from the hub.
data:
  existingClaim: ""
guard:
  bundle: demo
  replicas: 1
autoscaling:
  enabled: false
vllm:
  enabled: false
monitoring:
  serviceMonitor: false
  rules: false
