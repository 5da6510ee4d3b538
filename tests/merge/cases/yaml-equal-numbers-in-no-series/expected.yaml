retries: 3
workers: 1
shards: 1
