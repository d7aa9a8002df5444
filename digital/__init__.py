"""Every bit and cycle: formats, the word-length search, the bit-true reference and the MyHDL blocks."""
