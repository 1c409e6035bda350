"""One module for each group of commands: it reads the options, calls the API and picks the exit code.

It may import `cli.views` and `api`.
"""
