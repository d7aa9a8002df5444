"""The transistor level: device models, cells, their benches, and networks that hold no controlled source."""
