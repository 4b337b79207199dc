"""The one training loop. Only `log` can be imported without torch."""
