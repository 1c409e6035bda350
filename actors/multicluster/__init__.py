"""What a run with several named clusters needs beyond a run with one. It may import all of `actors`.

Only `nodes`, `placing`, `paths`, `examination` and `relay_main` import Ray.
"""
