"""The text of a class label or a category, the same whichever file or object it came from."""


def label_text(label: object) -> str:
    """8 and 8.0 are one label, and so are 0 and -0.0."""
    if isinstance(label, bytes):
        return label.decode("utf-8", "replace")
    return f"{label + 0:.15g}" if isinstance(label, float) else str(label)
