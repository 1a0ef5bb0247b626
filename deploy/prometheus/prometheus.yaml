global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules/*.yaml

scrape_configs:
  - job_name: unlearn-guard
    static_configs:
      - targets: ["guard:9000"] # one entry for each replica, never a load balancer
