# Applied to each title, from the top down.
