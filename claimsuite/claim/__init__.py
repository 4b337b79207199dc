"""What a claim file declares. Nothing here reads a file or imports torch."""
