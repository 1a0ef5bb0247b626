# docker compose -f deploy/compose.yaml up                    the demo model, on the CPU
# docker compose -f deploy/compose.yaml --profile vllm up     your model and bundle, on a GPU
# For a bundle with recall, add -f deploy/compose.recall-adapter.yaml or -f deploy/compose.recall-base.yaml.
# With REGISTER_PASSWORD set, and --profile postgres beside --profile embedded or vllm, the register is in PostgreSQL.
# docs/deployment.md lists the variables.
name: unlearn-guard

x-guard: &guard
  image: unlearn-guard
  build:
    context: ..
    args:
      - TORCH_INDEX
  user: ${GUARD_UID:-10001}:0
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 40s # the guard drains for up to 30 s
  ports:
    - ${GUARD_ADDRESS:-127.0.0.1}:8000:8000
    - 127.0.0.1:9000:9000
  volumes:
    - ${DATA:-./data}:/data
    - home:/home/guard
  depends_on:
    register-init: {condition: service_completed_successfully, required: false}

# A name without a value is passed on from the shell, and only where it is set there.
x-guard-environment: &guard-environment
  UNLEARN_GUARD_ADMIN_HOST: 0.0.0.0
  UNLEARN_GUARD_API_KEY:
  UNLEARN_GUARD_ADMIN_KEY:
  UNLEARN_GUARD_SHADOW:
  UNLEARN_GUARD_DECISION_LOG:
  UNLEARN_GUARD_PROBE_EVERY:
  UNLEARN_GUARD_MODEL:
  HF_TOKEN:
  # Empty without the password, and then the register is a file beside the bundle.
  UNLEARN_GUARD_REGISTER: ${REGISTER_PASSWORD:+postgresql://guard@postgres/guard}
  UNLEARN_GUARD_REGISTER_KEY_FILE: ${REGISTER_PASSWORD:+/data/register.key}
  PGPASSWORD: ${REGISTER_PASSWORD:-}

services:
  guard:
    <<: *guard
    profiles: [embedded]
    environment:
      <<: *guard-environment
      UNLEARN_GUARD_BUNDLE: ${UNLEARN_GUARD_BUNDLE:-demo}
    networks: [default, register]

  guard-vllm:
    <<: *guard
    profiles: [vllm]
    environment:
      <<: *guard-environment
      UNLEARN_GUARD_BUNDLE: ${UNLEARN_GUARD_BUNDLE:-/data/guard.bundle}
      UNLEARN_GUARD_UPSTREAM: http://vllm:8000/v1
    networks:
      default:
        aliases: [guard]
      model:
      register:

  # It makes the register at the first start. If the database is lost later, it fails, and no guard starts.
  register-init:
    <<: *guard
    profiles: [postgres]
    command: [requests, init, --once]
    environment: *guard-environment
    restart: "no"
    ports: []
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}
    networks: [register]

  # It holds only ciphertext of names and records, and never sees the key.
  postgres:
    image: postgres:17
    profiles: [postgres]
    environment:
      POSTGRES_USER: guard
      POSTGRES_PASSWORD: ${REGISTER_PASSWORD:-} # it does not start without one
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=guard]
      interval: 2s
      retries: 30
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [register]
    restart: unless-stopped

  # It answers whoever reaches it, so it has no published port and shares a network with the guard alone.
  vllm:
    image: ${VLLM_IMAGE:-vllm/vllm-openai:v0.32.0}
    profiles: [vllm]
    entrypoint: [vllm, serve]
    command: /data/unlearned --served-model-name unlearned --port 8000 ${VLLM_ARGS:-}
    environment:
      VLLM_HOST_IP: 127.0.0.1 # with no route out, it cannot find its own address
      VLLM_NO_USAGE_STATS: "1"
    volumes:
      # The guard sees the model at the same path, which lets it check the weights.
      - type: bind
        source: ${DATA:-./data}/unlearned
        target: /data/unlearned
        read_only: true
    networks: [model]
    shm_size: 4gb
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./helm/unlearn-guard/files/alerts.yaml:/etc/prometheus/rules/alerts.yaml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_ADMIN_PASSWORD:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/unlearn-guard.json
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./helm/unlearn-guard/files/dashboard.json:/etc/grafana/dashboards/unlearn-guard.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

networks:
  model:
    internal: true
  register:
    internal: true

volumes:
  home:
  postgres:
  prometheus:
  grafana:
