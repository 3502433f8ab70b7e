"""What people on call read and change: the same code for the commands, the console and the notifier."""
