"""Users' files: tables and patterns in, output folders out."""
