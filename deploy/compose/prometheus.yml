rule_files: [rules.yml]

scrape_configs:
  - job_name: scalstream
    scrape_interval: 30s
    static_configs:
      - targets: ["scalstream:9746"]
    authorization:
      credentials_file: /run/secrets/viewer-token
