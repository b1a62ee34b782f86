"""Self-contained HTML pages. Templates and plots load only with this package."""
