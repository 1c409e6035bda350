"""One self-contained HTML page about a run, or about the plan for one."""
