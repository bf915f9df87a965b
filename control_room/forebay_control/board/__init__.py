"""What is known of every station, and what it means."""
