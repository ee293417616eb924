"""The modules: a folder for each part, and in it a Markdown and a Python file for each module."""
