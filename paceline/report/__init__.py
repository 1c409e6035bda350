"""One self-contained HTML page about a run, or about the plan for one.

`recorded` and `planned` build a `model.Report`, and `page` draws it. It may import `api` and all below that.
"""
