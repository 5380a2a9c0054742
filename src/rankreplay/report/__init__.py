"""Results as people and programs read them: terminal, JSON, frames, Markdown and HTML."""
