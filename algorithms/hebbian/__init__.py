"""Self-organising Hebbian networks: principal components and blind source separation."""
