"""Tables from files, whatever their format and dialect."""
