"""Works out the commands that a shell script would run, without running any.

It knows of Spark only which commands are jobs. Of Paceline it imports `init.parse` and `dsl`.
"""
