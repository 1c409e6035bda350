"""`paceline init`: a pipeline file from a shell script of spark-submit lines.

`parse` reads the script, `shell` follows it to a list of steps, and the modules here make applications of
those and write the file. What the file does otherwise than the script is a note or a `todo`.
It imports `dsl`.
"""
