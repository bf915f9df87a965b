"""What a station keeps on disk, and how readings get in and out of it."""
