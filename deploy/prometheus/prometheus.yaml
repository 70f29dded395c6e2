rule_files: [alerts.yaml]

scrape_configs:
  - job_name: spliceway
    scrape_interval: 15s
    # With client keys set, /metrics needs one too:
    # authorization: {credentials_file: /run/secrets/spliceway-key}
    static_configs:
      - targets: ["127.0.0.1:4100"]
