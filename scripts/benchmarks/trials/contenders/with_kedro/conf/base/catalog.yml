# The scripts read and write their own files, so every dataset is the default one, in memory.
