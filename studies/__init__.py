"""What people run and read: the command line, scenarios, figures and reports."""
