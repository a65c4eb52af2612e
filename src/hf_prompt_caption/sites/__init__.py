"""Filling in the alt text of a site's pages.

`site` finds the pages, and each picture's file. `page` reads one with `html_images` or `markdown_images`, and changes
it. The captions pass through an ordinary result file (`captions`). Nothing here imports torch.
"""
