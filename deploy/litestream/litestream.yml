# Litestream 0.5.18 or later. Both variables come from the environment, as do the store's credentials.
dbs:
  - path: ${SCALSTREAM_STATE}
    busy-timeout: 30s
    replica:
      # Such as s3://BUCKET/scalstream. Each installation needs its own.
      url: ${REPLICA_URL}
      sync-interval: 1s

# Erased text leaves the replica after the sum of these two, at the latest.
snapshot:
  interval: 1h
  retention: 2h

logging:
  level: warn
  stderr: true
