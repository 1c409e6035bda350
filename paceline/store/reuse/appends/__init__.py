"""What keeps rows from being appended twice, or not at all."""
