"""The one filter of control characters."""


def printable(text: str) -> str:
    """One line that cannot drive a terminal or a mail header: control and direction characters become escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " if char.isspace() else ascii(char)[1:-1] for char in text)
