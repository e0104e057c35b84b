"""Every other package needs these: errors, files, progress, arrays, threads, and the state of the process."""
