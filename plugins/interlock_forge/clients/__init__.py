"""GitHub and GitLab, through their own command-line clients, which keep the credentials."""
