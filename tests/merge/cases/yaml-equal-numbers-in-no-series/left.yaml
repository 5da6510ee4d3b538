retries: 3
workers: 1
