retries: 3
shards: 1
