# The arguments of the scripts are in steps.json.
