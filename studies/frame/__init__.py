"""What every command shares: options, the run and its output folder, reports and figures."""
