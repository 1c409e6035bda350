"""Makes sure that publishing a staged output gives what the script would have left on its own."""
