rule_files: [rules.yml]

scrape_configs:
  - job_name: scalstream
    scrape_interval: 30s
    static_configs:
      - targets: ["127.0.0.1:9746"]
    # With [[http.tokens]] in scalstream's config, give Prometheus a viewer's token:
    # authorization:
    #   credentials_file: /etc/prometheus/scalstream-token

  # For `scalstream screen`. Under the job above, a screener would hide a coordinator that has gone.
  # - job_name: scalstream-screeners
  #   static_configs:
  #     - targets: ["screener-1:9746", "screener-2:9746"]
