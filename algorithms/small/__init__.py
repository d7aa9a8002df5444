"""Small networks that stand in for a trained one in digital hardware: few adders, or truth tables."""
