retries: 3
