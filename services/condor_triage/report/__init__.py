"""Shows incidents as text, Markdown and HTML."""
