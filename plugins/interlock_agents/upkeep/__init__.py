"""Setting Interlock up in a repository, checking it, and tidying up after it."""
