"""Self-contained HTML pages: a model's report, and a record's inspection."""
