"""One module for each command, whose `run` takes that command's flags."""
