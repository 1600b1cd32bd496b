"""Self-contained HTML pages, put together from the files in `tedd/viewer`."""
