"""The elementary neurons and learning rules, and the theory of generalisation."""
