"""Self-organising networks that learn by competition (chapter 8)."""
