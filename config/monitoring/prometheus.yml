# For the nodes of config/one-machine.toml. The rules and the dashboard expect this job's name.
global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: troupe
    static_configs:
      - targets: ["127.0.0.1:8000", "127.0.0.1:8001", "127.0.0.1:8002"]
